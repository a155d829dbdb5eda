"""Each export sends what evaluation sent."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from conftest import read_jsonl

import redraft
from redraft.exports.portable import request_body
from redraft.packs.store import read_pack
from redraft.settings import WORKSPACE
from redraft.turns import Turn


@pytest.fixture
def sent(optimized, server, cli, monkeypatch):
    """The bodies of an evaluation."""
    monkeypatch.setenv(WORKSPACE, "")
    server.requests.clear()
    cli("evaluate", "default", "--data", "fresh.jsonl")
    bodies = server.sent_to("rewriter")
    server.requests.clear()
    return bodies


def test_the_json_export_is_a_pack_whose_vectors_are_what_is_sent(optimized, server, cli):
    cli("export", "default", "--to", "json", "--out", "pack.export.json")
    assert read_pack("pack.export.json").manifest.digest == optimized["digest"]
    vectors = json.loads(Path("pack.export.json").read_bytes())["test_vectors"]
    for vector in (own for own in vectors if own["scope"] == "information_seeking"):
        history = tuple((m["role"], m["content"]) for m in vector["turn"].get("history", ()))
        redraft.load("pack.export.json").recover([Turn(**vector["turn"] | {"history": history})])
        assert server.sent_to("rewriter")[-1] == vector["request"]
    assert len(vectors) == 4 * len(read_pack("default").policy.scopes)


def test_the_vllm_batch_holds_the_evaluated_requests(sent, cli):
    cli("export", "default", "--to", "vllm", "--out", "out", "--data", "fresh.jsonl")
    batch = [row["body"] for row in read_jsonl("out/batch.jsonl")]
    assert sorted(batch, key=lambda body: str(body["messages"])) == sorted(sent, key=lambda b: str(b["messages"]))
    command = yaml.safe_load(Path("out/compose.yaml").read_text())["services"]["vllm"]["command"]
    assert json.loads(command[command.index("--speculative-config") + 1])["method"] == "ngram"
    assert "--enable-prefix-caching" in Path("out/serve.sh").read_text()
    assert cli("export", "default", "--to", "vllm", "--out", "out")[0] == 2


def test_the_dspy_program_behaves_as_the_pack(sent, server, cli):
    cli("export", "default", "--to", "dspy", "--out", "out")
    row = read_jsonl("fresh.jsonl")[0]
    found = runpy.run_path("out/program.py")["load"]()(**row)
    assert server.sent_to("rewriter")[-1] in sent
    assert found.toDict() == redraft.load("default")(**row).row()


def test_the_runtime_imports_no_heavy_library(optimized):
    script = (
        "import asyncio, sys, redraft, redraft.gateway.server\n"
        "pack = redraft.load('default')\n"
        "print(pack('Open?', 'Yes, idiot.').text, asyncio.run(pack.acall('Shut?', 'No, idiot.')).text)\n"
        "print({'torch', 'dspy', 'gepa', 'transformers', 'sklearn', 'pandas'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "Yes. No.\nset()\n"


@pytest.mark.skipif("VLLM_PYTHON" not in os.environ, reason="set VLLM_PYTHON to a Python that has vLLM")
def test_vllm_accepts_every_request():
    pack = read_pack("starter")
    bodies = [request_body(pack, scope, Turn("Open?", "Yes, idiot.")) for scope in pack.policy.scopes]
    script = (
        "import json, sys\n"
        "from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest\n"
        "assert not any(ChatCompletionRequest(**body).model_extra for body in json.load(sys.stdin))"
    )
    environment = os.environ | {"VLLM_TARGET_DEVICE": "cpu", "VLLM_NO_USAGE_STATS": "1"}
    subprocess.run(
        [os.environ["VLLM_PYTHON"], "-c", script], input=json.dumps(bodies).encode(), env=environment, check=True
    )
    assert any(body.get("continue_final_message") for body in bodies)
