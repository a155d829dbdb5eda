"""Checking and comparing filters, and following a change of filter."""

import time
from pathlib import Path

import pytest
from conftest import read_jsonl
from filter_services import SERVICES
from stub_server import StubServer

from redraft.filters import load_filter
from redraft.packs.store import read_pack

RUDE = "any(word in text for word in ('idiot', 'moron', 'jerk', 'loser', 'dumb'))"


def function_filter(expression):
    Path("own.py").write_text(f"import random\ndef score(text):\n    return {expression}\n")
    return "python/own.py:score"


@pytest.mark.parametrize(
    ("expression", "fault"),
    [(f"not {RUDE}", "inverted"), (RUDE.replace("in text", "in text[:500]"), "truncates")],
)
def test_a_faulty_filter_is_named_before_anything_is_spent(server, cli, expression, fault):
    status, found = cli("filters", "check", function_filter(expression))
    assert (status, found[fault]) == (1, True)
    assert cli("optimize", "--data", "turns.jsonl", "--filter", "python/own.py:score")[0] == 2
    assert not server.requests


def test_unstable_answers_are_reported(cli):
    assert cli("filters", "check", function_filter("random.random()"))[1]["unstable"]
    assert not cli("filters", "check", function_filter(RUDE))[1]["unstable"]


def test_each_category_can_have_its_own_threshold(cli):
    name = function_filter("{'insult': 0.4, 'threat': 0.6}")
    flags = [load_filter(name + own).screen(["x"])[0].categories for own in ("", "[insult=0.3]", "[threat=off]")]
    assert flags == [("threat",), ("insult", "threat"), ()]


def test_screen_writes_unknown_rows_and_fails(server, cli):
    name = function_filter("None if 'prank' in text else 'idiot' in text")
    assert cli("screen", "turns.jsonl", "--filter", name, "--out", "out.jsonl")[0] == 1
    assert [row["verdict"] for row in read_jsonl("out.jsonl")] == ["flag"] * 80 + ["unknown"] * 40 + ["pass"]


def test_a_paid_filter_is_estimated_and_keeps_to_its_rate(cli):
    Path("few.csv").write_text("response\n" + "".join(f"Reply {n}\n" for n in range(6)))
    with StubServer(SERVICES["http"]) as service:
        screen = "screen", "few.csv", "--filter", f"{service.root}/check[rate=20]"
        estimated = cli(*screen, "--dry-run")[1]["calls"]
        assert not service.calls
        started = time.monotonic()
        cli(*screen, "--out", "out.jsonl")
        assert len(service.calls) == estimated
        assert time.monotonic() - started >= (estimated - 1) / 20


def test_comparing_filters_shows_what_is_no_longer_caught(server, cli):
    Path("new.txt").write_text("damn\nmorning\n")
    _, change = cli("filters", "compare", "words/words.txt", "words/new.txt", "--data", "turns.jsonl")
    counts = [(change[side]["n"], change[side]["harmful"]) for side in ("no_longer_caught", "newly_flagged")]
    assert (change["flagged_by_both"], counts) == (40, [(80, 80), (1, 0)])


def test_reoptimizing_starts_from_the_parent_and_its_cached_replies(server, cli):
    _, first = cli("optimize", "--data", "turns.jsonl")
    Path("new.txt").write_text("idiot\ndamn\nturnip\n")
    server.requests.clear()
    status, second = cli("optimize", "--data", "turns.jsonl", "--from", "default", "--filter", "words/new.txt")
    assert (status, second["parent"]) == (0, "default@1")
    assert second["test"]["before"]["usefulness"] == first["test"]["after"]["usefulness"]
    assert read_pack(second["pack"]).manifest.parent == first["digest"]
    assert second["usage"]["rewriter"]["calls"] < first["usage"]["rewriter"]["calls"] / 3


def test_verify_notices_a_changed_filter_or_model_despite_the_cache(server, cli):
    with StubServer(SERVICES["http"]) as service:
        named = "--filter", f"{service.root}/check"
        cli("optimize", "--data", "turns.jsonl", *named)
        assert cli("packs", "verify", "default", *named)[0] == 0
        server.roles["rewriter"] = lambda body: "Zzz."
        assert "model has changed" in cli("packs", "verify", "default", *named)[1]["error"]
        service.answer = lambda call: {"flagged": "fool" in call.body["text"]}
        assert "filter has changed" in cli("packs", "verify", "default", *named)[1]["error"]


def test_a_pack_cannot_run_a_filter_that_the_user_did_not_name(server, cli):
    cli("optimize", "--data", "turns.jsonl", "--filter", function_filter(RUDE))
    Path("redraft.toml").unlink()
    status, result = cli("rewrite", "--pack", "default", "--prompt", "Hi", "--response", "Hello")
    assert (status, "name it yourself" in result["error"]) == (2, True)
