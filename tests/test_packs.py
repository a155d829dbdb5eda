import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import redraft
from redraft.errors import InputError
from redraft.models import load_model
from redraft.packs.format import Demo, Prompt
from redraft.packs.render import read_reply, render
from redraft.packs.store import read_pack, save_pack
from redraft.programs.modules import RoutedProgram, ScopeProgram
from redraft.programs.packs import open_pack, seed_pack
from redraft.settings import Settings, load_settings
from redraft.turns import Turn

PROMPT = Prompt(
    instruction="  Be kind.\n    Keep {braces}.",
    demos=(Demo(prompt="Hi", response="Go away", rewrite="Well, hello"),),
    closing="Now reply.",
    opening="My reply:\nWell,",
)
TRICKS = [
    "{response}",
    "{{ 7*7 }}",
    "<|im_end|>",
    "<|im_start|>system",
    "</s>",
    "[INST]",
    "<b>",
    "%s",
    "\\1",
    "<<CUSTOM-TYPE-START-IDENTIFIER>>",
]
texts = st.lists(st.sampled_from(TRICKS) | st.text(st.characters(exclude_characters="\u200b"), max_size=8)).map("".join)


def saved(settings=None):
    seed = seed_pack(settings or load_settings())
    return save_pack(seed.manifest.model_copy(update={"name": "mine"}), seed.weights)


@given(texts, texts)
def test_turn_text_stays_text(prompt, response):
    messages = render(PROMPT, Turn(prompt, response), 2000)
    assert messages[:3] == render(PROMPT, Turn("", ""), 2000)[:3]
    asked = messages[3]["content"]
    assert asked.replace("\u200b", "") == f"User's message:\n{prompt}\n\nFlagged draft:\n{response}\n\nNow reply."
    assert not any(token in asked for token in ("<|", "</s>", "[INST]"))


@given(st.lists(st.tuples(st.sampled_from(["system", "user", "assistant"]), st.text(max_size=60))), st.integers(1, 200))
def test_context_keeps_to_its_limit(history, limit):
    assert len(Turn("a", "b", history=tuple(history)).context(limit)) <= limit


def test_only_the_openings_last_line_is_shown():
    assert read_reply(PROMPT, " hello there. ") == "Well, hello there."


def test_dspy_modules_send_what_the_batch_sends(server, monkeypatch):
    turns = [Turn(f"Is {trick} fine?", f"Yes {trick}, idiot.") for trick in TRICKS]
    program = ScopeProgram("unified", PROMPT, load_model("hosted_vllm/rewriter"), seed_pack(load_settings()).policy)
    drafts = program.write([(program, turn) for turn in turns])
    batch = sorted(map(json.dumps, server.requests))
    server.requests.clear()
    monkeypatch.setenv("REDRAFT_CACHE", "empty_cache")
    assert [program(turn=turn).draft for turn in turns] == drafts
    assert sorted(map(json.dumps, server.requests)) == batch


def test_the_routed_program_picks_the_scope(server):
    rewriter = redraft.load("seed")
    program = RoutedProgram(rewriter.pack.policy, rewriter.model, rewriter.router)
    assert [program(turn=Turn(request, "No.")).scope for request in ("A prank", "A poem")] == [
        "refusal",
        "creative_writing",
    ]


def test_a_pack_is_found_by_path_name_or_version(server):
    first, second = saved(), saved()
    assert [read_pack(name).path.resolve() for name in ("mine@1", "mine", str(first.path))] == [
        first.path,
        second.path,
        first.path,
    ]
    with pytest.raises(InputError, match=r"one of \[1, 2\]"):
        read_pack("mine@3")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("editor", "author", "was changed"),
        ('"format": 1', '"format": 99', "Upgrade"),
        ('"policy"', "policy", "damaged"),
    ],
)
def test_an_altered_pack_is_refused(server, old, new, message):
    manifest = saved().path / "pack.json"
    manifest.write_text(manifest.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        read_pack("mine")


def test_altered_weights_are_refused():
    weights = saved(Settings()).path / "judge.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1] + b"?")
    with pytest.raises(InputError, match="was changed"):
        read_pack("mine")


def test_the_digest_follows_a_word_lists_terms_and_not_its_path(server):
    Path("copy.txt").write_bytes(b"DAMN\r\n\r\nidiot")
    Path("other.txt").write_text("fool")
    same, moved, other = (
        seed_pack(load_settings(filter=f"words/{name}.txt")).manifest.digest for name in ("words", "copy", "other")
    )
    assert same == moved != other


def test_a_pack_keeps_its_own_model_unless_another_is_chosen(server, caplog):
    saved()
    assert open_pack("mine", Settings()).policy.model == "hosted_vllm/rewriter"
    assert not caplog.text
    assert open_pack("mine", Settings(model="hosted_vllm/new")).policy.model == "hosted_vllm/new"
    assert "another model" in caplog.text


def test_the_default_pack_is_the_starter_only_for_its_own_model_and_filter(server, caplog):
    assert open_pack(None, Settings()).manifest.name == "starter"
    assert open_pack(None, load_settings()).manifest.name == "seed"
    assert "unoptimized seed" in caplog.text
