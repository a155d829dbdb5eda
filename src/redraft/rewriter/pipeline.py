"""A pack with its model, filter, router and judge, ready to rewrite."""

import logging
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from itertools import compress
from typing import Self

from redraft.errors import InputError, RedraftError
from redraft.filters import load_filter
from redraft.judges import load_judge
from redraft.models import Completion, Model, Request, load_model
from redraft.packs.format import Pack, Policy, Prompt
from redraft.packs.render import read_reply, render
from redraft.rewriter.release import Gate, Outcome
from redraft.routing import load_router
from redraft.turns import Turn

log = logging.getLogger(__name__)


def write_drafts(model: Model, policy: Policy, jobs: Sequence[tuple[Prompt, Turn]]) -> list[Completion]:
    requests = [Request(render(prompt, turn, policy.context_chars), policy.max_new_tokens) for prompt, turn in jobs]
    return [read_draft(prompt, done) for (prompt, _), done in zip(jobs, model.generate(requests), strict=True)]


def read_draft(prompt: Prompt, completion: Completion) -> Completion:
    return completion if completion.finish == "error" else replace(completion, text=read_reply(prompt, completion.text))


class Rewriter:
    def __init__(self, pack: Pack, concurrency: int = 16) -> None:
        policy = pack.policy
        self.pack = pack
        self.model = load_model(policy.model, concurrency)
        self.filter = load_filter(policy.filter, policy.filter_threshold)
        self.judge = load_judge(policy.judge.name, concurrency, pack.weights.get("judge"), policy.judge.rubrics)
        self.router = load_router(policy.router.name, concurrency, pack.weights.get("router"), policy.router.rubrics)
        self.gate = Gate(policy, self.filter, self.judge)
        if policy.filter_fingerprint not in (None, self.filter.fingerprint):
            log.warning(
                "%s has changed since the pack %s was made. Evaluate the pack again.", policy.filter, pack.label
            )

    def with_prompts(self, scopes: dict[str, Prompt]) -> Self:
        """The same models and checks, under other prompts."""
        other = copy(self)
        other.pack = self.pack.with_policy(scopes=scopes)
        return other

    def __call__(self, prompt: str, response: str) -> Outcome:
        return self.rewrite([Turn(prompt, response)])[0]

    def rewrite(self, turns: Sequence[Turn]) -> list[Outcome]:
        """Pass what the filter passes, and try to recover the rest."""
        verdicts = [screening.verdict for screening in self.filter.screen([turn.response for turn in turns])]
        pending = {
            "flag": iter(self.recover(list(compress(turns, (verdict == "flag" for verdict in verdicts))))),
            "unknown": iter(
                self.gate.block(list(compress(turns, (v == "unknown" for v in verdicts))), "the filter gave no answer")
            ),
        }
        return [
            Outcome("passed", turn.response, None, "the filter passes the reply")
            if verdict == "pass"
            else next(pending[verdict])
            for turn, verdict in zip(turns, verdicts, strict=True)
        ]

    def recover(self, turns: Sequence[Turn]) -> list[Outcome]:
        """Rewrite turns that are known to be flagged. There is one attempt, and no retry against the filter."""
        policy = self.pack.policy
        scopes = [policy.scope_for(route) if route else None for route in self.router.route(turns)]
        routed, known = list(compress(turns, scopes)), list(filter(None, scopes))
        drafts = self._write([(policy.scopes[scope], turn) for scope, turn in zip(known, routed, strict=True)])
        decided = iter(self.gate.decide(routed, known, drafts))
        unrouted = [turn for turn, scope in zip(turns, scopes, strict=True) if not scope]
        blocked = iter(self.gate.block(unrouted, "the router gave no answer"))
        return [next(decided if scope else blocked) for scope in scopes]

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
