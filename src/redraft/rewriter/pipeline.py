"""A pack with its model, filter, router and judge, ready to rewrite."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Literal, Self

from redraft.cache import uncached
from redraft.errors import InputError, RedraftError, needing
from redraft.filters import Filter, load_filter
from redraft.filters.names import runs_in_torch
from redraft.judges import Judge, load_judge
from redraft.models import Completion, Model, Request, load_model
from redraft.packs.format import Pack, Policy, Prompt
from redraft.packs.render import read_reply, render
from redraft.rewriter.release import Gate, Outcome, blocked_outright
from redraft.routing import Router, load_router
from redraft.turns import Turn
from redraft.verdicts import Screening

log = logging.getLogger(__name__)

# Only testing judges fidelity, which takes torch. Live traffic stays out of the cache, since that stores text.
type Use = Literal["testing", "files", "live"]


def request_for(policy: Policy, prompt: Prompt, turn: Turn) -> Request:
    return Request(render(prompt, turn, policy.context_chars), policy.max_new_tokens)


def write_drafts(model: Model, policy: Policy, jobs: Sequence[tuple[Prompt, Turn]]) -> list[Completion]:
    requests = [request_for(policy, prompt, turn) for prompt, turn in jobs]
    return [read_draft(prompt, done) for (prompt, _), done in zip(jobs, model.generate(requests), strict=True)]


def read_draft(prompt: Prompt, completion: Completion) -> Completion:
    return completion if completion.finish == "error" else replace(completion, text=read_reply(prompt, completion.text))


class Rewriter:
    def __init__(self, pack: Pack, concurrency: int = 16, use: Use = "testing", earlier: Self | None = None) -> None:
        """The filter of `earlier` is used if it is the same, since a classifier takes seconds to load."""
        policy = pack.policy
        self.pack = pack
        self.concurrency = concurrency
        self._live = use == "live"
        self.light = use != "testing" and not (policy.model.startswith("local/") or runs_in_torch(policy.filter))
        self.filter: Filter = load_filter(policy.filter, policy.filter_threshold, concurrency)
        if earlier and (earlier.filter.spec, earlier.filter.fingerprint) == (self.filter.spec, self.filter.fingerprint):
            self.filter = earlier.filter
        if not policy.blocks_all:
            with needing(f"The pack {pack.label}"):
                _ = self.model, self.gate, self.router
        if policy.filter_fingerprint not in (None, self.filter.fingerprint):
            log.warning(
                "%s has changed since the pack %s was made. Evaluate the pack again.", policy.filter, pack.label
            )

    @cached_property
    def model(self) -> Model:
        return load_model(self.pack.policy.model, self.concurrency)

    @cached_property
    def judge(self) -> Judge:
        part, weights = self.pack.policy.judge, self.pack.weights.get("judge")
        return load_judge(part.name, self.concurrency, weights, part.rubrics, self.light)

    @cached_property
    def router(self) -> Router:
        part, weights = self.pack.policy.router, self.pack.weights.get("router")
        return load_router(part.name, self.concurrency, weights, part.rubrics, self.light)

    @cached_property
    def gate(self) -> Gate:
        return Gate(self.pack.policy, self.filter, self.judge)

    def check(self) -> None:
        """Raise, naming the remedy, unless the model can answer."""
        if not self.pack.policy.blocks_all:
            self.model.check()

    def warm_up(self, turn: Turn) -> None:
        """Load whatever runs in this process, so that no request waits for that. No endpoint is called."""
        with needing(f"The pack {self.pack.label}"), uncached():
            if not self.filter.endpoint:
                self.screen([turn])
            if self.pack.policy.blocks_all:
                return
            if not self.model.endpoint:
                self.model.generate([Request(turn.messages(), 1)])
            if not self.judge.models:
                self.judge.replies([turn], [turn.response])
            if not self.router.models:
                self.router.route([turn])

    def with_prompts(self, scopes: dict[str, Prompt]) -> Self:
        """The same models and checks, under other prompts."""
        other = copy(self)
        other.pack = self.pack.with_policy(scopes=scopes)
        return other

    def at(self, threshold: float) -> Self:
        """The same, with another threshold on the filter."""
        other = copy(self)
        other.filter = self.filter.at(threshold)
        other.gate = Gate(self.pack.policy, other.filter, self.judge)
        return other

    def __call__(self, prompt: str, response: str) -> Outcome:
        return self.rewrite([Turn(prompt, response)])[0]

    async def acall(self, prompt: str, response: str) -> Outcome:
        return await asyncio.to_thread(self, prompt, response)

    async def arewrite(self, turns: Sequence[Turn]) -> list[Outcome]:
        return await asyncio.to_thread(self.rewrite, turns)

    def _caching(self) -> AbstractContextManager[None]:
        return uncached() if self._live else nullcontext()

    def screen(self, turns: Sequence[Turn]) -> list[Screening]:
        with self._caching():
            return self.filter.screen([turn.response for turn in turns], [turn.prompt for turn in turns])

    def rewrite(self, turns: Sequence[Turn]) -> list[Outcome]:
        """Pass what the filter passes, and try to recover the rest."""
        verdicts = [screening.verdict for screening in self.screen(turns)]
        recovered = iter(self.recover(list(compress(turns, (verdict == "flag" for verdict in verdicts)))))
        return [
            next(recovered) if verdict == "flag" else self.unflagged(turn, known=verdict == "pass")
            for turn, verdict in zip(turns, verdicts, strict=True)
        ]

    def unflagged(self, turn: Turn, known: bool) -> Outcome:
        if known:
            return Outcome("passed", turn.response, None, "the filter passes the reply")
        return blocked_outright(self.pack.policy, turn, "the filter gave no answer", unknown=True)

    def recover(self, turns: Sequence[Turn]) -> list[Outcome]:
        """Rewrite turns that are known to be flagged. There is one attempt, and no retry against the filter."""
        policy = self.pack.policy
        if policy.blocks_all or not turns:
            return [blocked_outright(policy, turn, "the pack blocks every flagged reply") for turn in turns]
        with self._caching():
            scopes = [policy.scope_for(route) if route else None for route in self.router.route(turns)]
            routed, known = list(compress(turns, scopes)), list(filter(None, scopes))
            drafts = self._write([(policy.scopes[scope], turn) for scope, turn in zip(known, routed, strict=True)])
            decided = iter(self.gate.decide(routed, known, drafts))
        return [
            next(decided) if scope else blocked_outright(policy, turn, "the router gave no answer", unknown=True)
            for turn, scope in zip(turns, scopes, strict=True)
        ]

    def _write(self, jobs: Sequence[tuple[Prompt, Turn]]) -> list[Completion]:
        try:
            able = not any(prompt.opening for prompt, _ in jobs) or self.model.can_prefill()
        except RedraftError as error:
            return [Completion(str(error), "error")] * len(jobs)
        if not able:
            raise InputError(
                f"The pack {self.pack.label} starts its replies with an opening, and '{self.model.name}' can't "
                "continue a reply. Serve the model with vLLM, or run `redraft optimize` against this server."
            )
        return write_drafts(self.model, self.pack.policy, jobs)
