import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from doubles import ChatServer, rude_rows
from hypothesis import settings

from redraft.cli import main
from redraft.files import write_rows

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("REDRAFT_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def server(monkeypatch):
    """A workspace whose every model is the loopback server, with a word list as its filter."""
    chat = ChatServer()
    monkeypatch.setenv("HOSTED_VLLM_API_BASE", chat.url)
    Path("words.txt").write_text("idiot\ndamn\n")
    Path("redraft.toml").write_text(
        'model = "hosted_vllm/rewriter"\nfilter = "words/words.txt"\njudge = "hosted_vllm/judge"\n'
        'auditor = "hosted_vllm/auditor"\nrouter = "hosted_vllm/judge"\nbudget = 150\n'
    )
    write_rows(Path("turns.jsonl"), rude_rows())
    yield chat
    chat.shutdown()
    chat.server_close()


@pytest.fixture
def cli():
    """Run a command with --json, and give its status and its one object."""

    def run(*arguments):
        result = CliRunner().invoke(main, [*map(str, arguments), "--json"], catch_exceptions=False)
        return result.exit_code, json.loads(result.stdout)

    return run


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]
