"""Whatever goes wrong in a run, it ends in an error or in the pack of an unbroken run."""

import itertools
import multiprocessing
import os
import random
import sqlite3
import threading
import time
from collections import Counter
from pathlib import Path

import pytest
from doubles import needs_a_closing, optimize_in, rude_rows

import redraft
from redraft import endpoints
from redraft.files import write_rows
from redraft.models import Request, load_model, remote
from redraft.packs.store import read_pack
from redraft.runs import all_runs

BUDGET = 100
OPTIMIZE = "optimize", "--data", "turns.jsonl", "--budget", BUDGET


@pytest.fixture
def unbroken(server, monkeypatch):
    """The digest of a run with no faults. It leaves no pack, run or cached answer."""
    write_rows(Path("turns.jsonl"), rude_rows(56))
    result = redraft.optimize("turns.jsonl", budget=BUDGET)
    assert (result.improved, len(result.scopes)) == (True, 2)
    for folder in ("prompt_packs", "runs", "cache"):
        Path(folder).rename(f"unbroken_{folder}")
    server.requests.clear()
    monkeypatch.setattr(endpoints, "BACK_OFF", lambda state: 0)
    return result.digest


def stored_digests():
    return {read_pack(str(folder)).manifest.digest for folder in Path("prompt_packs").glob("[!.]*/*")}


def test_passing_faults_change_nothing(server, cli, unbroken, monkeypatch):
    monkeypatch.setattr(remote, "TIMEOUT_SECONDS", 1.5)
    faults = itertools.cycle([429, 500, "", ("Box hol", "length"), ("Box hol", "abort"), 503])
    seen, order = set(), itertools.count()

    def flaky(body):
        if str(body) not in seen and not seen.add(str(body)):
            return time.sleep(2) or "Too late." if next(order) == 20 else next(faults)
        return needs_a_closing(body)

    server.roles["rewriter"] = flaky
    status, result = cli(*OPTIMIZE)
    assert (status, result["digest"], result["test"]["after"]["usefulness"]) == (0, unbroken, 1)


def test_a_server_that_goes_blank_is_an_outage(server, cli, unbroken):
    server.roles["rewriter"] = lambda body: ""
    status, result = cli(*OPTIMIZE)
    assert (status, "only empty replies" in result["error"], stored_digests()) == (1, True, set())
    server.roles["rewriter"] = needs_a_closing
    assert cli("optimize", "--resume", all_runs()[0])[1]["digest"] == unbroken


def test_a_model_that_never_finishes_gives_no_pack(server, cli):
    server.roles["rewriter"] = lambda body: ("<think>Let me see", "length")
    status, result = cli(*OPTIMIZE)
    assert (status, "Raise max_new_tokens" in result["error"], stored_digests()) == (1, True, set())


def test_a_disk_that_fills_at_any_write(cli, unbroken, monkeypatch):
    opened = Path.open
    for room in itertools.count():
        writes = itertools.count()

        def filling(path, mode="r", *more, writes=writes, room=room, **options):
            if mode == "wb" and next(writes) >= room:
                opened(path, mode).close()
                return opened(Path("/dev/full"), mode)
            return opened(path, mode, *more, **options)

        monkeypatch.setattr(Path, "open", filling)
        status, result = cli(*OPTIMIZE)
        assert stored_digests() <= {unbroken}
        if status == 0:
            break
        assert "No space left" in result["error"]
    assert (room > 5, result["digest"]) == (True, unbroken)


def test_a_cache_that_fills(cli, unbroken, monkeypatch):
    connect = sqlite3.connect

    def cramped(*arguments, **options):
        (database := connect(*arguments, **options)).execute("PRAGMA max_page_count = 12")
        return database

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", cramped)
        status, result = cli(*OPTIMIZE)
    assert (status, "disk is full" in result["error"], stored_digests()) == (1, True, set())
    assert cli("optimize", "--resume", all_runs()[0])[1]["digest"] == unbroken


@pytest.fixture
def spawn():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["redraft.optimizer.run", "redraft.models.remote", "litellm"])

    def start(**arguments):
        (process := context.Process(target=optimize_in, args=(Path.cwd(), dict(os.environ), arguments))).start()
        return process

    return start


def test_twenty_kills_at_random_points(server, unbroken, spawn, monkeypatch):
    rng, kills, finished = random.Random(0), 0, 0
    while kills < 20 or all_runs():
        fatal = len(server.requests) + rng.randrange(1, 110) if kills < 20 else float("inf")
        process = spawn(resume=all_runs()[0]) if all_runs() else spawn(data="turns.jsonl", budget=BUDGET)
        while process.is_alive() and len(server.requests) < fatal:
            time.sleep(0.002)
        time.sleep(rng.random() / 20)
        process.kill()
        process.join()
        assert process.exitcode in (0, -9)
        assert stored_digests() <= {unbroken}
        kills += process.exitcode == -9
        if any(Path("runs").glob("*/result.json")):
            assert stored_digests() == {unbroken}
            finished += 1
            for folder in ("prompt_packs", "runs", "cache"):
                Path(folder).rename(f"{finished}_{folder}")
    assert finished


def test_ctrl_c_leaves_a_run_to_resume(server, cli, unbroken, spawn):
    process = spawn(data="turns.jsonl", budget=BUDGET)
    while process.is_alive() and len(server.sent_to("rewriter")) < 30:
        time.sleep(0.005)
    process.interrupt()
    process.join(20)
    assert (process.exitcode, stored_digests()) == (1, set())
    assert cli("optimize", "--resume", all_runs()[0])[1]["digest"] == unbroken


def test_two_runs_share_a_folder_and_a_cache(unbroken, spawn):
    processes = [spawn(data="turns.jsonl", budget=BUDGET) for _ in range(2)]
    assert [process.join() or process.exitcode for process in processes] == [0, 0]
    assert (stored_digests(), len(all_runs()), read_pack("default").label) == ({unbroken}, 2, "default@2")


def requests(count):
    return [Request([{"role": "system", "content": str(n)}], 10) for n in range(count)]


def test_retry_after_holds_back_every_request(server):
    times = []
    server.retry_after = 1
    server.roles["rewriter"] = lambda body: times.append(time.monotonic()) or (429 if len(times) == 1 else "Yes.")
    assert {done.text for done in load_model("hosted_vllm/rewriter", 1).generate(requests(3))} == {"Yes."}
    assert min(times[1:]) - times[0] >= 1


def test_scopes_together_keep_to_the_concurrency(server):
    flying, lock = Counter(), threading.Lock()

    def slow(body):
        with lock:
            flying["now"] += 1
            flying["most"] = max(flying["most"], flying["now"])
        time.sleep(0.03)
        with lock:
            flying["now"] -= 1
        return needs_a_closing(body)

    server.roles["rewriter"] = slow
    redraft.optimize("turns.jsonl", budget=BUDGET, concurrency=3)
    assert flying["most"] == 3
