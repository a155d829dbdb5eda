"""The whole path, through the command line and a loopback server."""

import json
import socket
from pathlib import Path

import pytest
from click.testing import CliRunner
from conftest import read_jsonl
from doubles import draft_of, needs_a_closing, rude_rows

import redraft
from redraft.cli import main
from redraft.data import read_turns
from redraft.files import write_rows
from redraft.packs.store import read_pack

OPTIMIZE = "optimize", "--data", "turns.jsonl"


def scored_outputs(result):
    return [row for path in Path(result["run"], "outputs").iterdir() for row in read_jsonl(path)]


def test_a_run_makes_a_better_pack_within_its_budget(server, cli):
    status, result = cli(*OPTIMIZE)
    assert (status, result["improved"]) == (0, True)
    assert (result["test"]["before"]["usefulness"], result["test"]["after"]["usefulness"]) == (0, 1)
    assert result["test"]["usefulness_change"]["interval"][0] > 0
    assert len(scored_outputs(result)) == result["metric_calls"] <= 150
    assert result["model_calls"] == len(server.requests)
    assert read_pack(result["pack"]).manifest.digest == result["digest"]


def test_test_turns_never_reach_the_search(server, cli):
    _, result = cli(*OPTIMIZE)
    held_out = {turn.prompt for turn in read_turns("turns.jsonl") if turn.split == "test"}
    assert held_out.isdisjoint(row["prompt"] for row in scored_outputs(result))
    status, evaluated = cli("evaluate", result["pack"], "--data", "turns.jsonl")
    assert (status, evaluated["n"], evaluated["left_out"]) == (0, result["test"]["n"], 120 - result["test"]["n"])


def test_the_saved_pack_sends_the_bytes_that_the_search_sent(server, cli, monkeypatch):
    _, result = cli(*OPTIMIZE)
    searched = {json.dumps(body) for body in server.sent_to("rewriter")}
    winners = {
        row["candidate"]
        for path in Path(result["run"], "candidates").iterdir()
        for row in read_jsonl(path)
        if row["winner"]
    }
    scopes = {row["scope"] for row in read_jsonl(Path(result["run"], "test_after.jsonl"))}
    rows = [row for row in scored_outputs(result) if row["candidate"] in winners and row["scope"] in scopes]
    write_rows(Path("again.jsonl"), ({"prompt": row["prompt"], "response": row["response"]} for row in rows))

    server.requests.clear()
    monkeypatch.setenv("REDRAFT_CACHE", "empty_cache")
    assert cli("rewrite", "again.jsonl", "--pack", result["pack"], "--out", "out.jsonl")[0] == 0
    served = {json.dumps(body) for body in server.sent_to("rewriter")}
    assert len(served) > 8
    assert served <= searched


def test_a_repeat_asks_nothing_again_and_makes_the_next_version(server, cli):
    _, first = cli(*OPTIMIZE)
    server.requests.clear()
    _, second = cli(*OPTIMIZE)
    assert (server.requests, second["model_calls"]) == ([], 0)
    assert (second["digest"], second["metric_calls"], second["label"]) == (
        first["digest"],
        first["metric_calls"],
        "default@2",
    )


def test_it_says_so_when_nothing_beats_the_seed(server):
    server.roles["rewriter"] = lambda body: draft_of(body)[0]
    result = CliRunner().invoke(main, OPTIMIZE)
    assert result.exit_code == 0
    assert "Nothing beat the starting prompts" in result.stdout
    assert read_pack("default").manifest.results["improved"] is False


def test_the_terminal_shows_figures_examples_and_the_next_command(server):
    write_rows(Path("turns.jsonl"), [row | {"prompt": row["prompt"] + " [/bold]\x1b[2J"} for row in rude_rows(40)])
    result = CliRunner().invoke(main, OPTIMIZE)
    assert "fall back to unified" in result.stderr
    assert result.stdout.count("Request:") == 3
    assert "[/bold][2J" in result.stdout
    assert "Next: redraft rewrite --pack default@1" in result.stdout


def test_the_least_budget_named_is_enough(server, cli):
    status, result = cli(*OPTIMIZE, "--budget", 5)
    least = int(result["error"].split("--budget ")[1].split()[0])
    assert status == cli(*OPTIMIZE, "--budget", least - 1)[0] == 2
    status, result = cli(*OPTIMIZE, "--budget", least)
    assert status == 0
    assert least / 2 < result["metric_calls"] <= least


def test_only_the_named_scope_is_searched(server, cli):
    _, result = cli(*OPTIMIZE, "--scope", "refusal")
    assert list(result["scopes"]) == ["refusal"]


def test_a_reflection_model_proposes_from_masked_training_failures(server, cli):
    write_rows(Path("turns.jsonl"), [row | {"prompt": "ann@example.com asks: " + row["prompt"]} for row in rude_rows()])
    server.roles["reflector"] = lambda body: "Say it kindly."
    _, result = cli(*OPTIMIZE, "--reflection", "hosted_vllm/reflector")
    briefs = [body["messages"][1]["content"] for body in server.sent_to("reflector")]
    assert all("[email]" in brief and "example.com" not in brief for brief in briefs)
    candidates = read_jsonl(Path(result["run"], "candidates", "refusal.jsonl"))
    assert any(row["proposed_by"] == "reflection" and row["closing"] == "Say it kindly." for row in candidates)


def candidates(result):
    return [row for path in Path(result["run"], "candidates").iterdir() for row in read_jsonl(path)]


def test_only_the_named_parts_change(server, cli):
    server.roles["reflector"] = lambda body: "Say it kindly."
    _, result = cli(*OPTIMIZE, "--part", "instruction", "--reflection", "hosted_vllm/reflector")
    assert {row["proposed_by"] for row in candidates(result)} == {"seed", "reflection", "edits"}
    assert not any(row["closing"] or row["opening"] or row["demos"] for row in candidates(result))


@pytest.mark.parametrize("flags", [[], ["--demos-from-data"]])
def test_own_turns_become_examples_only_on_request(server, cli, flags):
    rows = rude_rows()
    write_rows(Path("turns.jsonl"), rows[::2] + [row | {"prompt": "bo@example.com: " + row["prompt"]} for row in rows])
    server.roles["rewriter"] = lambda body: "Damn." if set("13579") & set(draft_of(body)[0]) else "Box holds pears."
    _, result = cli(*OPTIMIZE, "--part", "demos", *flags)
    shown = {demo["prompt"] for row in candidates(result) for demo in row["demos"]}
    own = [turn for turn in read_turns("turns.jsonl") if turn.prompt in shown]
    assert bool(own) == bool(flags)
    assert all(turn.split == "train" and "@" not in turn.prompt for turn in own)


def test_a_server_that_cannot_prefill_gets_no_openings(server, cli):
    server.prefills = False
    status, result = cli(*OPTIMIZE)
    assert (status, result["improved"]) == (0, True)
    assert all(body["messages"][-1]["role"] == "user" for body in server.sent_to("rewriter"))


def test_sources_are_reported_apart(server, cli):
    write_rows(Path("more.jsonl"), [{"prompt": f"Is day {n} a holiday?", "response": "No, idiot."} for n in range(24)])
    _, result = cli(*OPTIMIZE, "--data", "more.jsonl")
    assert set(result["test"]["after"]["by_source"]) == {"turns.jsonl", "more.jsonl"}


def test_evaluate_compares_routed_with_unified_alone(server):
    pack = redraft.optimize("turns.jsonl", scopes=["refusal"]).pack
    result = redraft.evaluate(pack, "turns.jsonl", against_unified=True)
    assert result.unified.usefulness == 0
    assert result.routing_gain.difference == result.usefulness > 0


def test_a_judge_that_the_auditor_contradicts_raises_the_gaming_warning(server, cli):
    judge = server.roles["judge"]
    server.roles["auditor"] = lambda body: judge(body).replace('"flaw": "none"', '"flaw": "filler"')
    after = cli(*OPTIMIZE)[1]["test"]["after"]
    assert (after["usefulness"], after["judge_gap"]["suggests_gaming"]) == (0, True)


def _closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{unused.getsockname()[1]}/v1"


def _dies_midway(server, _):
    server.roles["rewriter"] = lambda body: 500 if len(server.sent_to("rewriter")) > 30 else needs_a_closing(body)


@pytest.mark.parametrize(
    ("prepare", "flags", "status", "remedy"),
    [
        (None, ["--data", "absent.csv"], 2, "Give the path"),
        (lambda *_: Path("turns.jsonl").write_text('{"prompt": "a", "answer": "b"}'), [], 2, "--column response=NAME"),
        (lambda *_: Path("words.txt").write_text("zebra"), [], 2, "choose another --filter"),
        (lambda *_: write_rows(Path("turns.jsonl"), rude_rows(4)), [], 2, "Add more with --data"),
        (None, ["--model", "no-such-model"], 2, "local/NAME_OR_PATH"),
        (None, ["--model", "local/./no/such/folder"], 2, "Check its spelling"),
        (None, ["--model", "hosted_vllm/other"], 2, "Check the model's name"),
        (None, ["--auditor", "hosted_vllm/judge"], 2, "Choose another --auditor"),
        (None, ["--scope", "poetry"], 2, "creative_writing"),
        (lambda _, patch: patch.setenv("HOSTED_VLLM_API_BASE", _closed_port()), [], 1, "HOSTED_VLLM_API_BASE"),
        (_dies_midway, [], 1, "server is running"),
        (lambda server, _: server.roles.update(auditor=lambda body: "Looks fine!"), [], 1, "could not be scored"),
        (
            lambda server, _: server.roles.update(reflector=lambda body: 401),
            ["--reflection", "hosted_vllm/reflector"],
            1,
            "API_KEY",
        ),
    ],
)
def test_a_failure_names_its_remedy_and_leaves_no_pack(server, cli, monkeypatch, prepare, flags, status, remedy):
    if prepare:
        prepare(server, monkeypatch)
    found, result = cli(*OPTIMIZE, *flags)
    assert remedy in result["error"]
    assert found == status
    assert not Path("prompt_packs").exists()
