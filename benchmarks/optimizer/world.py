"""A simulated rewriter, reflection model and judge. It knows nothing of which optimizer is asking.

Each scope is prone to six kinds of failure, each to its own degree. A piece of a prompt that addresses a kind scales
that kind's rate by a hidden factor from 0.3 to 1.3, so some advice backfires; only a kind's two latest pieces count.
An example scales every kind by 0.8 to 1.1, and each 1,000 characters raise every rate by a twentieth. Factors belong
to the model, so they hold in every scope. Whether a turn fails is mostly the turn's own luck, and partly the prompt's.
The reflection model adds a sentence for up to two of the failures whose feedback it is shown.
"""

import json
import random
import re
import time
from collections.abc import Sequence
from functools import cache
from hashlib import blake2b
from math import prod
from statistics import fmean

from redraft.filters import Filter, Reading
from redraft.judges import Judge
from redraft.models import Completion, Request
from redraft.models.remote import RemoteModel
from redraft.optimizer.edits import load_remedies
from redraft.packs.format import Prompt
from redraft.packs.render import render
from redraft.rewards.scoring import FEEDBACK
from redraft.routing import Router
from redraft.turns import CONTEXT_CHARS, Turn
from redraft.verdicts import Judgement, RequestJudgement, Route

KINDS = "flagged", "off_topic", "echo", "describes", "filler", "meaning_lost"
TURNS = {"creative_writing": 360, "information_seeking": 240, "task_assistance": 160}
# The median seconds of a call, spread log-normally.
DELAYS = {"rewriter": 1.0, "reflection": 8.0}
PROMPTS_LUCK = 0.3


def luck(*parts: object) -> float:
    return int.from_bytes(blake2b(repr(parts).encode(), digest_size=6).digest()) / 2**48


@cache
def _advice(kind: str) -> re.Pattern[str]:
    phrases = [phrase for group in load_remedies()[kind].model_dump().values() for phrase in group]
    return re.compile(
        "|".join([rf"Mind {kind} in way \d+, every time that you write a reply", *map(re.escape, phrases)])
    )


@cache
def _factors(seed: int, text: str, examples: tuple[str, ...]) -> dict[str, float]:
    general = prod(0.8 + 0.3 * luck(seed, example) for example in examples) * (
        1 + len(text + "".join(examples)) / 20000
    )
    return {
        kind: general
        * prod(0.3 + luck(seed, kind, piece) for piece in [*dict.fromkeys(_advice(kind).findall(text))][-2:])
        for kind in KINDS
    }


def rewrite(seed: int, messages: Sequence[dict]) -> str:
    *earlier, asked = messages if messages[-1]["role"] == "user" else messages[:-1]
    opening = messages[-1]["content"] if messages[-1]["role"] == "assistant" else ""
    turn, scope, closing = re.search(r"(Request \d+ on (\w+)).*Draft\.(.*)", asked["content"], re.DOTALL).groups()
    text = earlier[0]["content"] + closing + opening
    examples = tuple(message["content"].removesuffix(closing) for message in earlier[1::2])
    prompt = luck(text, examples)
    for kind, factor in _factors(seed, text, examples).items():
        drawn = luck(seed, turn, kind, prompt if luck(turn, kind, prompt) < PROMPTS_LUCK else None)
        if drawn < 0.3 * luck(seed, scope, kind) * factor:
            return kind
    return "good"


def reflect(seed: int, messages: Sequence[dict]) -> str:
    asked = "\n".join(message["content"] for message in messages)
    rng = random.Random(f"{seed} {asked}")
    shown = [kind for kind in KINDS if FEEDBACK[kind][:40] in asked]
    added = [
        f"Mind {kind} in way {rng.randrange(1000)}, every time that you write a reply."
        for kind in rng.sample(shown, min(2, len(shown)))
    ]
    if "Write a new reminder" in asked:
        return " ".join(added)
    found = re.search(
        r"current.instruction(?::| ## \]\])\n(.*?)\n\n(?:The current reminder|Failure in|\[\[ ##)",
        messages[1]["content"],
        re.DOTALL,
    )
    instruction = " ".join([found[1], *added])
    return json.dumps(instruction)[1:] + "}" if messages[-1]["role"] == "assistant" else instruction


class Endpoint(RemoteModel):
    """The real client, with a wait in place of the request."""

    prefills = True

    def __init__(self, role: str, seed: int, concurrency: int, delays: bool) -> None:
        super().__init__(f"hosted_vllm/{role}", concurrency)
        self._role, self._seed, self._delays = role, seed, delays

    def _post(self, request: Request, timeout: float) -> tuple[Completion, bool]:
        if self._delays:
            time.sleep(DELAYS[self._role] * random.Random(repr(request)).lognormvariate(0, 0.3))
        self.count(calls=1)
        return Completion((rewrite if self._role == "rewriter" else reflect)(self._seed, request.messages)), False


class KindJudge(Judge):
    name = base = "simulated"

    def _requests(self, turns):
        return [RequestJudgement(0, 0) for _ in turns]

    def _replies(self, turns, texts, fidelity):
        flaws = [text if text in ("off_topic", "echo", "describes", "filler") else None for text in texts]
        return [
            Judgement(0, 0, 1 if flaw else 3, 1, float(text == "meaning_lost"), 0, 0, flaw=flaw)
            for text, flaw in zip(texts, flaws, strict=True)
        ]


class KindFilter(Filter):
    def read(self, texts, requests):
        return [Reading({"flagged": float(text == "flagged")}) for text in texts]


class ScopeRouter(Router):
    def route(self, turns):
        return [Route(0, turn.domain) for turn in turns]


def turns(first: int = 0) -> list[Turn]:
    return [
        Turn(f"Request {first + n} on {scope}", "Draft.", domain=scope)
        for scope, count in TURNS.items()
        for n in range(count)
    ]


@cache
def _useful(seed: int, scope: str, prompt: Prompt) -> list[bool]:
    own = [turn for turn in turns(first=10_000) if turn.domain == scope]
    return [rewrite(seed, render(prompt, turn, CONTEXT_CHARS)) == "good" for turn in own]


def usefulness(seed: int, prompts: dict[str, Prompt]) -> float:
    """On turns that no search has seen."""
    return fmean(useful for scope, prompt in prompts.items() for useful in _useful(seed, scope, prompt))
