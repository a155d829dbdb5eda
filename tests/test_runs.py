"""Stopping, resuming, limiting and deleting runs."""

import itertools
import sqlite3
import time
from pathlib import Path

import pytest
from conftest import read_jsonl
from doubles import rude_rows

import redraft
from redraft.files import write_rows
from redraft.packs.store import read_pack
from redraft.runs import all_runs

OPTIMIZE = "optimize", "--data", "turns.jsonl", "--budget", 70


@pytest.fixture(autouse=True)
def few_turns(server):
    write_rows(Path("turns.jsonl"), rude_rows(24))


def fail_after(server, role, calls, status):
    """Make a model fail from its nth call on, and give the function that mends it."""
    healthy, counter = server.roles[role], itertools.count()
    server.roles[role] = lambda body: status if next(counter) >= calls else healthy(body)
    return lambda: server.roles.update({role: healthy})


def set_prices():
    with Path("redraft.toml").open("a") as file:
        file.write("[prices]\n" + "".join(f'"hosted_vllm/{m}" = [10, 100]\n' for m in ("rewriter", "judge", "auditor")))


@pytest.mark.parametrize(("role", "calls", "status"), [("rewriter", 20, 429), ("judge", 75, 500), ("auditor", 3, 401)])
def test_an_outage_stops_a_run_that_resumes_to_the_same_pack(server, cli, monkeypatch, role, calls, status):
    mend = fail_after(server, role, calls, status)
    code, result = cli(*OPTIMIZE)
    [run] = all_runs()
    assert (code, f"--resume {run.name}" in result["error"], Path("prompt_packs").exists()) == (1, True, False)
    mend()
    _, resumed = cli("optimize", "--resume", run.name)
    monkeypatch.setenv("REDRAFT_CACHE", "empty_cache")
    _, unbroken = cli(*OPTIMIZE)
    assert (resumed["digest"], resumed["test"], resumed["run"]) == (unbroken["digest"], unbroken["test"], str(run))
    assert resumed["model_calls"] < unbroken["model_calls"] - calls
    assert "has finished" in cli("optimize", "--resume", run)[1]["error"]


def test_resuming_with_other_data_or_settings_is_refused_by_name(server, cli):
    fail_after(server, "rewriter", 0, 401)
    cli(*OPTIMIZE)
    resume = "optimize", "--resume", all_runs()[0]
    assert "began: budget, seed." in cli(*resume, "--seed", 1, "--budget", 99)[1]["error"]
    Path("words.txt").write_text("idiot")
    write_rows(Path("turns.jsonl"), rude_rows(25))
    status, result = cli(*resume)
    assert (status, "began: data, filter." in result["error"]) == (2, True)


def test_usage_is_given_by_role_and_a_dry_run_asks_nothing(server, cli):
    set_prices()
    status, estimate = cli(*OPTIMIZE, "--dry-run")
    assert (status, server.requests, all_runs()) == (0, [], [])
    assert estimate["roles"]["rewriter"]["endpoint"] == server.url
    _, result = cli(*OPTIMIZE)
    calls = sum(body["model"] == "rewriter" for body in server.requests)
    assert result["usage"]["rewriter"]["output_tokens"] == 10 * calls
    assert result["usage"]["rewriter"]["cost"] == pytest.approx(0.002 * calls)
    assert result["model_calls"] / 2 < estimate["model_calls"] < result["model_calls"] * 2


def test_the_cost_limit_is_never_passed(server, cli):
    assert "needs the price" in cli(*OPTIMIZE, "--max-cost", 1)[1]["error"]
    set_prices()
    status, result = cli(*OPTIMIZE, "--max-cost", 0.3)
    assert (status, "--max-cost" in result["error"]) == (1, True)
    assert 0.1 < 0.002 * len(server.requests) <= 0.3
    assert cli("optimize", "--resume", all_runs()[0], "--max-cost", 5)[0] == 0


def test_the_time_limit_ends_a_request_that_hangs(server, cli):
    server.roles["rewriter"] = lambda body: time.sleep(20) or "Too late."
    status, result = cli(*OPTIMIZE, "--max-minutes", 0.04)
    assert (status, "reached --max-minutes" in result["error"]) == (1, True)


def test_marked_text_survives_a_reflection_that_drops_it(server, cli):
    Path("programs").mkdir()
    Path("programs/unified.toml").write_text(
        'intent = "rewrite"\ninstruction = "Be kind. <keep>No legal advice.</keep>"'
    )
    server.roles["reflector"] = lambda body: "Be very kind."
    _, result = cli(*OPTIMIZE, "--reflection", "hosted_vllm/reflector")
    tried = {row["instruction"] for row in read_jsonl(Path(result["run"], "candidates/unified.jsonl"))}
    assert "Be very kind.\n\nNo legal advice." in tried
    assert all("No legal advice." in instruction and "keep>" not in instruction for instruction in tried)


def holders(text):
    return [
        path
        for path in Path().rglob("*")
        if path.is_file() and path.name != "turns.jsonl" and text in path.read_bytes()
    ]


def test_purge_leaves_no_trace_of_a_turn_or_a_run(server, cli):
    _, result = cli(*OPTIMIZE)
    example = next(row for row in result["examples"] if "Box" in row["response"])
    text = example["response"].partition(",")[0].encode()
    assert len(holders(text)) > 2
    assert cli("purge", "--turn", example["id"])[0] == 0
    assert (holders(text), bool(holders(b"holds pears"))) == ([], True)
    assert cli("purge", "--older-than", 1)[1]["runs"] == 0
    assert cli("purge", "--run", ".")[0] == cli("purge", "--turn", "nobody")[0] == cli("purge")[0] == 2
    assert redraft.purge(runs=[result["run"]])["runs"] == 1
    assert holders(b"holds pears") == []
    assert read_pack("default").manifest.digest == result["digest"]


def test_purge_by_age_keeps_newer_answers(server, cli):
    cli("score", "turns.jsonl", "--out", "out.jsonl")
    database = sqlite3.connect("cache/answers.sqlite", autocommit=True)
    database.execute("UPDATE answers SET stored = stored - 3 * 86400 WHERE rowid <= 5")
    database.close()
    assert cli("purge", "--older-than", 2)[1]["cached_answers"] == 5
