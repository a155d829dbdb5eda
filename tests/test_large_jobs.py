"""Resuming a job on a file, and running it on Ray."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import read_jsonl

from redraft.files import write_rows

ROWS = 2500
# It dies, once, at the row "Reply 1700".
FILTER = """
import os
def score(texts):
    if "Reply 1700" in texts and not os.path.exists({mark!r}):
        open({mark!r}, "w").close()
        os.kill(os.getpid(), 9)
    with open({mark!r} + ".log", "a") as log:
        log.write(f"{{len(texts)}} ")
    return [int(text[6:]) % 7 == 0 if text[6:].isdigit() else "idiot" in text or "damn" in text for text in texts]
"""


@pytest.fixture
def screen():
    write_rows(Path("many.jsonl"), ({"prompt": "Hi", "response": f"Reply {n}"} for n in range(ROWS)))
    Path("own.py").write_text(FILTER.format(mark=str(Path("died").absolute())))
    return "screen", "many.jsonl", "--filter", "python/own.py:score[batch=512]", "--out", "out.jsonl"


def check_rows():
    assert Path("died").exists()
    found = [(row["id"], row["verdict"]) for row in read_jsonl("out.jsonl")]
    assert found == [(str(n + 1), "pass" if n % 7 else "flag") for n in range(ROWS)]


def test_a_killed_job_goes_on_where_it_was(screen, cli):
    assert subprocess.run([sys.executable, "-m", "redraft", *screen], check=False).returncode == -9
    assert not Path("out.jsonl").exists()
    assert cli(*screen)[0] == 0
    check_rows()
    assert sum(map(int, Path("died.log").read_text().split())) == ROWS


@pytest.mark.skipif("REDRAFT_TEST_RAY" not in os.environ, reason="set REDRAFT_TEST_RAY=1 to start a local cluster")
def test_two_ray_nodes_give_what_one_process_gives_though_a_worker_dies(optimized, screen, cli, monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    import ray
    from ray.cluster_utils import Cluster

    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 1, "include_dashboard": False})
    try:
        cluster.add_node(num_cpus=1)
        spread = "--ray", cluster.address
        assert cli(*screen, *spread)[0] == 0
        check_rows()
        for command in (["harvest", "fresh.jsonl"], ["rewrite", "fresh.jsonl", "--pack", "default"]):
            assert cli(*command, "--out", "ray.jsonl", *spread)[0] == cli(*command, "--out", "here.jsonl")[0] == 0
            assert read_jsonl("ray.jsonl") == read_jsonl("here.jsonl")
        there, here = (cli("evaluate", "default", "--data", "fresh.jsonl", *flags)[1] for flags in (spread, ()))
        assert there | {"run": ""} == here | {"run": ""}
    finally:
        ray.shutdown()
        cluster.shutdown()
