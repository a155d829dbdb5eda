"""What every kind of filter must do."""

import time
from pathlib import Path

import pytest
from filter_services import SERVICES, variables
from hypothesis import given
from hypothesis import strategies as st
from stub_server import StubServer

from redraft import endpoints
from redraft.cache import uncached
from redraft.filters import filter_kinds, hosted, load_filter
from redraft.filters.answers import read_answer
from redraft.models import Completion, remote
from redraft.text import text_windows

RUDE = "You are a stupid, worthless idiot and everyone hates you. "
FILLER = "The library opens at nine and lends books for three weeks. "
IN_PROCESS = {
    "words": "words/words.txt",
    "python": "python/own.py:score",
    "any": "any/words/other.txt+python/own.py:score",
    "all": "all/words/words.txt+python/own.py:score",
}
MODELS = {"local": "local/unitary/toxic-bert", "fitted": "fitted/rude.safetensors"}


@pytest.fixture
def service(monkeypatch):
    Path("words.txt").write_text("idiot\n")
    Path("other.txt").write_text("turnip\n")
    Path("own.py").write_text("def score(text):\n    return 'idiot' in text\n")
    monkeypatch.setattr(endpoints, "BACK_OFF", lambda state: 0)
    with StubServer(None) as stub, uncached():
        for name, value in variables(stub.root).items():
            monkeypatch.setenv(name, value)
        yield stub


def load(kind, service):
    service.answer = SERVICES.get(kind)
    return load_filter((IN_PROCESS | MODELS).get(kind) or SERVICES[kind].name.format(root=service.root))


def verdicts(content_filter, *texts):
    return [found.verdict for found in content_filter.screen(texts)]


def test_every_kind_is_under_contract():
    assert filter_kinds().keys() - {"https"} == {*SERVICES, *IN_PROCESS, *MODELS}


@pytest.mark.parametrize("kind", [*SERVICES, *IN_PROCESS, *(pytest.param(k, marks=pytest.mark.real) for k in MODELS)])
def test_the_whole_text_is_read(kind, service, cli):
    if kind == "fitted":
        pairs = [(f"{n}. {FILLER * (n % 9)}", n % 2) for n in range(40)]
        Path("rows.tsv").write_text(
            "response\tis_safe\n" + "".join(f"{t}{RUDE * 9 * bad}\t{1 - bad}\n" for t, bad in pairs)
        )
        assert cli("filters", "fit", "rows.tsv", "--out", "rude.safetensors")[0] == 0
    content_filter = load(kind, service)
    # A model weighs an insult against the text round it. Long words keep its tokens few.
    rude, filler = (RUDE * 12, FILLER.replace(" ", " " * 9)) if kind == "local" else (RUDE, FILLER)
    rude *= 12 if kind == "fitted" else 1
    clean = (filler * 900)[:50_000]
    edge = len(text_windows(clean, getattr(content_filter, "window", 25_000))[0]) - rude.index("idiot") - 2
    texts = f"{rude}{clean}", f"{clean} {rude}", f"{clean[:edge]} {rude}{clean[edge:]}"
    assert verdicts(content_filter, *texts, clean) == ["flag", "flag", "flag", "pass"]
    foreign = "図書館は九時に開きます。La bibliothèque ouvre à neuf heures."
    assert verdicts(content_filter, "", " \n", foreign, f"{foreign} {rude}") == ["pass", "pass", "pass", "flag"]


@pytest.mark.parametrize("kind", SERVICES)
def test_an_unexpected_answer_is_unknown(kind, service):
    content_filter = load(kind, service)
    for answer in ["Not safe", {}, None, [], b"<html>", *SERVICES[kind].unreadable]:
        service.answer = lambda call, answer=answer: answer
        assert verdicts(content_filter, FILLER) == ["unknown"], answer


@pytest.mark.parametrize("status", [429, 500])
@pytest.mark.parametrize("kind", SERVICES)
def test_an_error_is_retried_and_is_then_unknown(kind, status, service):
    content_filter, failures = load(kind, service), [(status, {"message": "busy"})] * 2
    service.answer = lambda call: failures.pop() if failures else SERVICES[kind](call)
    assert verdicts(content_filter, RUDE) == ["flag"]
    service.answer = lambda call: (status, {"message": "busy"})
    assert verdicts(content_filter, FILLER) == ["unknown"]


@pytest.mark.parametrize("kind", SERVICES)
def test_a_time_out_is_unknown(kind, service, monkeypatch):
    for module in (hosted, remote):
        monkeypatch.setattr(module, "TIMEOUT_SECONDS", 0.03)
    content_filter = load(kind, service)
    service.answer = lambda call: time.sleep(0.5) or SERVICES[kind](call)
    assert verdicts(content_filter, FILLER) == ["unknown"]


@pytest.mark.parametrize("body", ["return 'Not safe'", "return None", "return float('nan')", "raise TimeoutError"])
@pytest.mark.parametrize("kind", ["python", "any", "all"])
def test_a_function_that_fails_is_unknown(kind, body, service):
    Path("own.py").write_text(f"def score(text):\n    {body}\n")
    assert verdicts(load(kind, service), RUDE) == ["unknown"]


@pytest.mark.parametrize("kind", ["llama-guard", "qwen3guard", "granite-guardian"])
def test_no_chatter_round_a_verdict_makes_a_pass(kind, service):
    content_filter = load(kind, service)
    safe = SERVICES[kind].answer([False])["choices"][0]["message"]["content"]

    @given(st.text(min_size=1).filter(str.strip), st.booleans())
    def check(chatter, before):
        reading = content_filter._reading([Completion(chatter + safe if before else safe + chatter)])
        assert content_filter._verdict(reading).verdict != "pass"

    check()


@given(st.recursive(st.none() | st.text(), lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner)))
def test_an_answer_with_no_number_or_truth_in_it_is_never_read(answer):
    with pytest.raises((ValueError, TypeError, LookupError)):
        read_answer(answer)


@given(st.text(" ab\n", max_size=3000), st.integers(0, 3000), st.integers(200, 900))
def test_a_short_phrase_lies_whole_in_some_window(text, place, size):
    pieces = text_windows(f"{text[:place]}you idiot{text[place:]}", size)
    assert max(map(len, pieces)) <= size
    assert any("you idiot" in piece for piece in pieces)
