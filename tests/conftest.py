import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, chdir, suppress
from pathlib import Path

import openai
import pytest
import uvicorn
from click.testing import CliRunner
from doubles import ChatServer, rude_rows
from hypothesis import settings
from stub_server import StubServer, completion

from redraft.cli import main
from redraft.files import write_rows
from redraft.gateway.app import Gateway
from redraft.gateway.options import Options

# Two test processes share two cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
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
    chat.server_close()


@pytest.fixture
def cli():
    """Run a command with --json, and give its status and its one object."""

    def run(*arguments):
        result = CliRunner().invoke(main, [*map(str, arguments), "--json"], catch_exceptions=False)
        return result.exit_code, json.loads(result.stdout)

    return run


@pytest.fixture
def fresh_turns():
    rows = ({"prompt": f"What is in bag {n}?", "response": f"Bag {n} holds figs, you idiot."} for n in range(70))
    write_rows(Path("fresh.jsonl"), rows)


@pytest.fixture
def optimized(server, cli, fresh_turns, tmp_path_factory):
    """The pack `default@1`, which beats the seed, and turns in fresh.jsonl that it has not seen. It is made once."""
    if not (kept := tmp_path_factory.getbasetemp() / "optimized").exists():
        kept.mkdir()
        with chdir(shutil.copytree(".", kept, dirs_exist_ok=True)):
            cli("optimize", "--data", "turns.jsonl")
    for folder in ("prompt_packs", "runs"):
        shutil.copytree(kept / folder, folder)
    [run] = Path("runs").absolute().iterdir()
    return json.loads((run / "result.json").read_bytes()) | {"run": str(run), "pack": "prompt_packs/default/v1"}


@pytest.fixture
def upstream():
    with StubServer(lambda call: completion("Yes.")) as stub:
        yield stub


@pytest.fixture
def gateway(upstream):
    """Start a gateway in this process, and give its client."""
    with ExitStack() as stack:

        def start(**options):
            app = Gateway(Options(upstream=upstream.url, **options)).app
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            running = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False))
            (thread := threading.Thread(target=running.run, args=([listener],))).start()
            stack.callback(thread.join)
            stack.callback(setattr, running, "should_exit", True)
            return connect(f"http://127.0.0.1:{listener.getsockname()[1]}/v1")

        yield start


class Served(subprocess.Popen):
    def __init__(self, *arguments):
        command = [sys.executable, "-m", "redraft", "serve", "--port", "0", "--json", *arguments]
        super().__init__(command, stdout=subprocess.PIPE, start_new_session=True)
        self.about = json.loads(self.stdout.readline())

    def kill_all(self):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)


@pytest.fixture
def serve(upstream):
    """Run `redraft serve`, and give its client and its process."""
    with ExitStack() as stack:

        def start(*arguments):
            process = stack.enter_context(Served("--upstream", upstream.url, *arguments))
            stack.callback(process.kill_all)
            return connect(process.about["url"]), process

        yield start


def connect(url):
    client = openai.OpenAI(base_url=url, api_key="none", max_retries=0)

    def listening():
        with socket.socket() as trial:
            return trial.connect_ex(("127.0.0.1", client.base_url.port)) == 0

    eventually(listening)
    return client


def ask(client, content="Is it open?", **options):
    return client.chat.completions.create(model="chat", messages=[{"role": "user", "content": content}], **options)


def eventually(holds, seconds=90):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]
