"""A pack, a run and a trace as an earlier version stored them. Every later version must open them whole."""

import shutil
from pathlib import Path

import pytest

import redraft
from redraft.packs.store import read_pack


@pytest.fixture(autouse=True, params=sorted(Path(__file__).with_name("fixtures").iterdir()), ids=lambda path: path.name)
def stored(request, empty_folder):
    shutil.copytree(request.param, ".", dirs_exist_ok=True)


def test_the_pack_and_its_alias():
    pack = read_pack("production")
    assert (pack.label, pack.manifest.results["improved"]) == ("default@1", True)
    assert pack.policy.scopes["unified"].closing


def test_the_runs():
    for run in Path("runs").glob("2*"):
        assert redraft.frames(run)["summary"]["usefulness"].tolist() == [0, 1]
        assert "default@1" in redraft.write_report(run).read_text()


def test_the_trace(cli):
    [listed] = cli("traces", "list")[1]["traces"]
    trace = cli("traces", "show", listed["id"])[1]
    assert (trace["action"], trace["text"]["shown"]) == ("rewritten", "Box 1 holds pears.")
    assert trace["pack_digest"] == read_pack("production").manifest.digest
