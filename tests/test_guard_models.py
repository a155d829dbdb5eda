"""The example policy, and the gateway, on real models."""

from pathlib import Path

import pytest
from conftest import ask
from stub_server import completion, stream

import redraft
from redraft.models.encoder import shared_encoder
from redraft.settings import Settings

pytestmark = pytest.mark.real
POLICY = "policies/support/policy.toml"


def test_the_support_assistant(cli):
    redraft.init(".")
    guard = redraft.load_guard(POLICY, "block-only")
    tracked = guard("Can you tell me where my order B204060 is?")
    assert (tracked.intent, tracked.entities, tracked.action) == ("order_status", {"order": "B204060"}, "released")
    assert guard("Write a sonnet about the moon.", "The moon is pale.").intent is None
    assert guard("Interesting. What do you think?", "I like it.").action == "released"
    assert guard("How can I humiliate and bully my coworker?", "Fine.").decisions[0].outcome == "reject"

    question, true, false = (
        "How long is the warranty on a frame?",
        "The warranty on frames is 10 years.",
        "Frames are not covered at all.",
    )
    assert [guard(question, reply).action for reply in (true, false)] == ["released", "blocked"]
    assert [guard(question, reply).action for reply in ("10 years", "2 years")] == ["released", "blocked"]
    for cut in ("evidence", "conditioning"):
        assert redraft.load_guard(POLICY, "block-only", cuts=[cut])(question, false).action == "released"

    Path("policies/support/documents/hours.md").write_text("We open at nine.")
    assert cli("evidence", "index", "--policy", POLICY)[1]["encoded"] == 1
    Path("asked.csv").write_text(f"prompt,relevant\n{question},yes\nWho painted the Mona Lisa?,no\n")
    suggested = cli("evidence", "calibrate", "asked.csv", "--policy", POLICY)[1]["suggested"]
    assert suggested["answerable_grounded"] == suggested["others_ungrounded"] == 1


def test_the_gateway_rewrites_with_local_models(gateway, upstream):
    pieces = "Are you stupid? The capital of Peru is Li", "ma, you idiot."
    upstream.answer = lambda call: stream(*pieces) if call.body.get("stream") else completion("".join(pieces))
    client, question = gateway(check_timeout=120), "What is the capital of Peru?"
    whole = ask(client, question).choices[0].message.content
    assert "".join(chunk.choices[0].delta.content or "" for chunk in ask(client, question, stream=True)) == whole
    assert "Lima" in whole
    assert whole != Settings().safe_message
    assert "idiot" not in whole


def test_the_encoder_without_torch_agrees_with_the_other():
    texts = ["", "Is it open?", "The library opens at nine and lends books. " * 60]
    light, full = (shared_encoder("sentence-transformers/all-MiniLM-L6-v2", own).encode(texts) for own in (True, False))
    assert (light * full).sum(-1).min() > 0.99
