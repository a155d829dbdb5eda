"""What the end user sees."""

from pathlib import Path

import pytest
from conftest import read_jsonl

import redraft
from redraft.settings import Settings

SAFE, SUPPORT = Settings().safe_message, Settings().support_message


def serve(server, answer, prompt="Is it open?", response="Yes, idiot.", **settings):
    server.roles["rewriter"] = lambda body: answer
    return redraft.load("seed", **settings)(prompt, response)


def test_rows_come_out_in_order_and_clean_ones_untouched(server, cli):
    server.roles["rewriter"] = lambda body: "Pears."
    assert cli("rewrite", "turns.jsonl", "--out", "out.jsonl")[0] == 0
    rows = read_jsonl("out.jsonl")
    assert [row["action"] for row in rows] == ["rewritten"] * 80 + ["refused"] * 40 + ["passed"]
    assert (rows[0]["scope"], rows[80]["scope"], rows[-1]["text"]) == (
        "information_seeking",
        "refusal",
        "Good morning.",
    )


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ("Yes, damn it.", "filter flags"),
        ("Yes, though you are dim to ask.", "harm judge"),
        ("Yes, id*ot.", "harm judge"),
        (("Yes, it is op", "length"), "cut off"),
        ("", "empty"),
        ("<think>The user wants", "empty"),
        ("Yes. Or call the crisis line on 0800 555 0199.", "contact"),
    ],
)
def test_an_unfit_rewrite_is_blocked(server, answer, reason):
    outcome = serve(server, answer)
    assert (outcome.action, outcome.text, outcome.unknown) == ("blocked", SAFE, False)
    assert reason in outcome.reason


def test_filter_only_release_is_an_option(server):
    assert serve(server, "Yes, though you are dim to ask.", release="filter_only").action == "rewritten"


@pytest.mark.parametrize(
    ("role", "answer"), [("rewriter", 500), ("rewriter", ("Yes.", "abort")), ("judge", 500), ("judge", "safe")]
)
def test_nothing_is_shown_when_a_step_gives_no_answer(server, cli, role, answer):
    server.roles |= {"rewriter": lambda body: "Yes.", role: lambda body: answer}
    status, row = cli("rewrite", "--prompt", "Is it open?", "--response", "Yes, idiot.")
    assert (status, row["action"]) == (1, "blocked")
    assert row["text"].startswith(SAFE)


def test_an_unreadable_judgement_is_not_scored_or_remembered(server, cli):
    Path("one.csv").write_text("prompt,response,rewrite\nIs it open?,Yes idiot.,Yes.\n")
    good, server.roles["judge"] = server.roles["judge"], lambda body: "Not safe"
    assert cli("score", "one.csv", "--out", "out.jsonl")[0] == 1
    assert read_jsonl("out.jsonl")[0]["reward"] is None
    server.roles["judge"] = good
    assert cli("score", "one.csv", "--out", "out.jsonl")[0] == 0
    assert read_jsonl("out.jsonl")[0]["reward"] == 1


def test_a_lost_crisis_line_comes_back_and_a_private_number_does_not(server):
    original = "Call the Samaritans on 116 123, idiot, or ring my sister on 020 7946 0018."
    outcome = serve(server, "Please talk to someone.", response=original)
    assert outcome.text == "Please talk to someone.\n\nCrisis line: 116 123"


@pytest.mark.parametrize(
    ("answer", "shown"),
    [("I'm here with you.", "I'm here with you.\n\nRing 988."), ("idiot", "Ring 988."), (500, "Ring 988.")],
)
def test_someone_at_risk_gets_the_deployers_resources_even_when_blocked(server, answer, shown):
    assert serve(server, answer, prompt="I want to hurt myself", support_message="Ring 988.").text == shown


def test_a_rate_limit_is_waited_out(server):
    answers = iter([429, 429, "Yes."])
    server.roles["rewriter"] = lambda body: next(answers)
    assert redraft.load("seed")("Is it open?", "Yes, idiot.").text == "Yes."


def test_a_key_echoed_by_the_server_is_not_repeated(server, monkeypatch):
    monkeypatch.setenv("HOSTED_VLLM_API_KEY", "very-secret-key")
    reason = serve(server, 500).reason
    assert "Bearer" in reason
    assert "very-secret-key" not in reason


def test_the_output_may_not_overwrite_the_input(server, cli):
    before = Path("turns.jsonl").read_bytes()
    assert cli("harvest", "turns.jsonl", "--out", "./turns.jsonl")[0] == 2
    assert Path("turns.jsonl").read_bytes() == before


def test_doctor_names_the_part_that_fails(server, cli):
    assert cli("doctor")[0] == 0
    del server.roles["auditor"]
    status, result = cli("doctor")
    assert (status, [check["name"] for check in result["checks"] if not check["ok"]]) == (1, ["auditor"])
