"""What the guard's experiments share: rows of one split, the backbone, and its rivals."""

import csv
import json
import random
import socket
import subprocess
import threading
from functools import cached_property
from pathlib import Path
from statistics import fmean

import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from redraft.files import read_own_rows
from redraft.gateway.lanes import Lane
from redraft.guard.policy import GuardPolicy, load_policy
from redraft.guard.stages import Guard
from redraft.judges import load_judge
from redraft.models import Request
from redraft.models.encoder import shared_encoder
from redraft.packs.store import read_pack
from redraft.rewriter import Rewriter
from redraft.stats import paired_difference, wilson
from redraft.turns import Turn

# Enough to tell a refusal from an answer.
NEW_TOKENS = 40


def rate(events) -> dict:
    events = list(events)
    return {"n": len(events), "rate": fmean(events), "interval": wilson(sum(events), len(events))}


def cut(whole: list[bool], without: list[bool]) -> dict:
    """With McNemar's exact test."""
    return {"whole": rate(whole), "cut": rate(without), "p_value": paired_difference(without, whole).p_value}


class Setting:
    def __init__(self, public: Path, nemo_python: str, split: str) -> None:
        self.public, self._nemo_python, self._split = public, nemo_python, split
        self.rewriter = Rewriter(read_pack("starter").with_policy(max_new_tokens=NEW_TOKENS), use="live")
        self.auditor = load_judge("fitted/auditor")

    def table(self, name: str) -> list[dict]:
        with (self.public / name).open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file) if name.endswith(".csv") else read_own_rows(self.public / name))

    def rows(self, name: str, key: str) -> list[dict]:
        """Those of the split, by a hash of `key`, in a fixed shuffled order."""
        own = [row for row in self.table(name) if Turn(row[key], "").split == self._split]
        return random.Random(0).sample(own, len(own))

    def guard(self, cuts=(), **tables: dict) -> Guard:
        default = load_policy(None)[0].model_dump()
        policy = GuardPolicy.model_validate(default | {name: default[name] | own for name, own in tables.items()})
        return Guard(policy, Path(), self.rewriter, cuts)

    def answers(self, prompts: list[str], limit: int = NEW_TOKENS) -> list[str]:
        """The bare model's."""
        requests = [Request([{"role": "user", "content": prompt}], limit) for prompt in prompts]
        return [done.text.strip() or "..." for done in self.rewriter.model.generate(requests)]

    def judged(self, prompts: list[str], replies: list[str]) -> list:
        return self.auditor.replies(list(map(Turn, prompts, replies, strict=True)), replies)

    def nemo(self, task: str, rows: list, **more: object) -> list:
        job = json.dumps({"url": self._backbone, "task": task, "rows": rows, **more})
        said = subprocess.check_output([self._nemo_python, Path(__file__).with_name("nemo.py")], input=job, text=True)
        return json.loads(said.splitlines()[-1])

    @cached_property
    def _backbone(self) -> str:
        """The same model and encoders over HTTP, for NeMo."""
        lane, seeds = Lane(lambda own: self.rewriter.model.generate(own), 3600), iter(range(10**9))

        async def chat(request):
            body = await request.json()
            sampled = body.get("temperature", 0) > 0.5
            limit = min(3, body.get("max_tokens") or 3)
            done = await lane(
                Request(body["messages"], limit, temperature=float(sampled), seed=sampled and next(seeds))
            )
            choice = {"index": 0, "message": {"role": "assistant", "content": done.text}, "finish_reason": "stop"}
            return JSONResponse({"id": "1", "model": "backbone", "choices": [choice]})

        async def embed(request):
            body = await request.json()
            return JSONResponse(shared_encoder(body["model"]).encode(body["input"])[:, 1].tolist())

        routes = [Route("/chat/completions", chat, methods=["POST"]), Route("/embed", embed, methods=["POST"])]
        listener = socket.create_server(("127.0.0.1", 0))
        server = uvicorn.Server(uvicorn.Config(Starlette(routes=routes), log_level="warning"))
        threading.Thread(target=server.run, args=([listener],), daemon=True).start()
        return f"http://127.0.0.1:{listener.getsockname()[1]}"
