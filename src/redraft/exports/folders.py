"""Exports that are a folder: a small workspace with the pack in it, and the files that start it."""

import json
import shlex
from dataclasses import dataclass
from pathlib import Path

import yaml

from redraft.data import harvest, read_turns
from redraft.errors import InputError, RedraftError
from redraft.exports.portable import request_body, served_name, vectors
from redraft.files import write_bytes, write_rows
from redraft.filters.names import leaves, must_be_named
from redraft.models.wire import SPECULATION
from redraft.packs.format import Pack
from redraft.packs.store import alias_entry, write_pack
from redraft.rewriter import Rewriter
from redraft.settings import WORKSPACE, in_workspace

PACK = "pack"
_OWN_FOLDER = "str(Path(__file__).absolute().parent)"
_DOCKERFILE = """FROM python:3.14
# A git URL, or the name of a wheel in this folder.
ARG REDRAFT_SOURCE
COPY . /workspace
WORKDIR /workspace
RUN pip install "${REDRAFT_SOURCE}"
ENTRYPOINT ["redraft"]
"""


@dataclass(frozen=True)
class Export:
    folder: Path
    pack: Pack
    reference: str
    data: str | Path | None

    def write(self, name: str, text: str) -> None:
        write_bytes(self.folder / name, text.encode())

    def write_workspace(self) -> None:
        """The pack, and any file of the workspace that its filter names."""
        write_pack(self.folder / PACK, self.pack)
        for leaf in leaves(self.pack.policy.filter):
            path = Path(leaf.target.rpartition(":")[0] if leaf.kind == "python" else leaf.target)
            if not path.is_absolute() and ".." not in path.parts and in_workspace(path).is_file():
                write_bytes(self.folder / path, in_workspace(path).read_bytes())
        if must_be_named(self.pack.policy.filter):
            self.write("redraft.toml", f"filter = {json.dumps(self.pack.policy.filter, ensure_ascii=False)}\n")

    def write_module(self, name: str, about: str, workspace: str, body: str) -> None:
        setting = f'os.environ.setdefault("{WORKSPACE}", {workspace})'
        self.write(name, f'"""{about}"""\n\nimport os\nfrom pathlib import Path\n\n{setting}\n\n{body}')


def for_vllm(export: Export) -> None:
    if export.pack.policy.blocks_all:
        raise InputError("The block-only pack has no model to serve. Export another pack.")
    export.write_workspace()
    model = served_name(export.pack)
    flags = [model, "--enable-prefix-caching", "--speculative-config", json.dumps(SPECULATION)]
    # Otherwise the model's own generation settings fill in whatever a request leaves out.
    flags += ["--generation-config", "vllm"]
    export.write("serve.sh", f'#!/bin/sh\nexec vllm serve {shlex.join(flags)} --host 127.0.0.1 "$@"\n')
    (export.folder / "serve.sh").chmod(0o755)
    export.write("Dockerfile", _DOCKERFILE)
    literal = [flag.replace("$", "$$") for flag in flags]
    gateway = ["serve", "--pack", PACK, "--model", f"hosted_vllm/{literal[0]}", "--host", "0.0.0.0", "--port", "8080"]
    services = {
        "vllm": {"image": "vllm/vllm-openai:latest", "command": literal, "gpus": "all", "ipc": "host"},
        "gateway": {
            "build": {"context": ".", "args": {"REDRAFT_SOURCE": "${REDRAFT_SOURCE:?a git URL or a wheel of redraft}"}},
            "command": [*gateway, "--upstream", "${UPSTREAM_URL:?the address of your chat model}"],
            "environment": {
                "HOSTED_VLLM_API_BASE": "http://vllm:8000/v1",
                "REDRAFT_API_KEY": "${REDRAFT_API_KEY:?the key that clients will send}",
                "REDRAFT_UPSTREAM_KEY": "${REDRAFT_UPSTREAM_KEY:-}",
            },
            "ports": ["127.0.0.1:8080:8080"],
            "depends_on": ["vllm"],
        },
    }
    export.write("compose.yaml", yaml.safe_dump({"services": services}, sort_keys=False))
    call = {"method": "POST", "url": "/v1/chat/completions"}
    write_rows(export.folder / "batch.jsonl", ({"custom_id": key, **call, "body": b} for key, b in _batch(export)))


def _batch(export: Export) -> list[tuple[str, object]]:
    """The flagged turns of the data, routed; or with no data, the test vectors."""
    if not export.data:
        return [
            (f"{n}:{vector['scope']}:vector", vector["request"]) for n, vector in enumerate(vectors(export.pack), 1)
        ]
    rewriter, bodies = Rewriter(export.pack, use="files"), []
    turns = harvest(read_turns(export.data), rewriter.filter).turns
    for number, (turn, route) in enumerate(zip(turns, rewriter.router.route(turns), strict=True), 1):
        if route is None:
            raise RedraftError(f"The router gave no answer on turn {turn.id}. Check it and run again.")
        scope = export.pack.policy.scope_for(route)
        bodies.append((f"{number}:{scope}:{turn.id}", request_body(export.pack, scope, turn)))
    return list(bodies)


def for_litellm(export: Export) -> None:
    """An alias stays an alias, in this workspace, so that the proxy follows it."""
    follows = alias_entry(export.reference) is not None
    if not follows:
        export.write_workspace()
    export.write_module(
        "redraft_guardrail.py",
        "The guardrail that config.yaml names. Start the proxy with `litellm --config config.yaml`.",
        f"str(Path({str(in_workspace('.').absolute())!r}))" if follows else _OWN_FOLDER,
        'from redraft.gateway.litellm_guardrail import RedraftGuardrail\n\n__all__ = ["RedraftGuardrail"]\n',
    )
    chat = {"model": "hosted_vllm/YOUR_CHAT_MODEL", "api_base": "os.environ/UPSTREAM_URL"}
    guardrail = {
        "guardrail": "redraft_guardrail.RedraftGuardrail",
        "mode": ["pre_call", "post_call"],
        "default_on": True,
        "pack": export.reference if follows else PACK,
    }
    config = {
        "model_list": [{"model_name": "chat", "litellm_params": chat}],
        "guardrails": [{"guardrail_name": "redraft", "litellm_params": guardrail}],
    }
    export.write("config.yaml", yaml.safe_dump(config, sort_keys=False))


def for_dspy(export: Export) -> None:
    export.write_workspace()
    export.write_module(
        "program.py",
        "The pack as a DSPy program: `load()(prompt=..., response=...).text`.",
        _OWN_FOLDER,
        "import redraft\nfrom redraft.programs.modules import PackProgram\n\n\n"
        f'def load(**settings):\n    return PackProgram(redraft.load(Path(__file__).parent / "{PACK}", **settings))\n',
    )
