"""The whole guard on live requests. Each reply's trace is written before the reply leaves."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import replace
from typing import Any

from redraft.errors import RedraftError
from redraft.gateway.lanes import Lane
from redraft.gateway.release import Exchange, PackChecks, note_failure
from redraft.gateway.shadow import Shadow
from redraft.guard.case import Case
from redraft.guard.stages import Guard
from redraft.rewriter import Outcome
from redraft.rewriter.release import Action
from redraft.traces.record import Decision, Responsibility
from redraft.turns import Turn

type Resample = Callable[[Sequence[Any], int], Coroutine[Any, Any, list[str]]]

_ACTIONS: dict[str | None, Action] = {"released": "passed", "rewritten": "rewritten"}


class GuardChecks(PackChecks):
    def __init__(self, guard: Guard, seconds: float, shadow: Shadow | None = None) -> None:
        super().__init__(guard.rewriter, seconds, shadow)
        self.guard = guard
        self._seconds = seconds
        judged_remotely = any(model.endpoint for model in guard.rewriter.judge.models)
        classifier, model = guard.admission.classifier, guard.router.model
        asks = judged_remotely or (classifier and classifier.endpoint) or (model and model.endpoint)
        handlers = guard.policy.handlers.values()
        samples = any("consistency" in (own.checks or guard.policy.release.checks) for own in handlers)
        waits, threads = judged_remotely or samples or guard.rewriter.filter.endpoint, guard.rewriter.concurrency
        self.prepare = Lane(guard.prepare, seconds, threads if asks else 0)
        self.release = Lane(guard.release, seconds, threads if waits else 0)
        self.rewrite = Lane(guard.recover, seconds, self.remote_threads)
        self.record = Lane(guard.record, seconds)

    async def begin(self, turn: Turn, resample: Resample | None = None) -> Exchange:
        case, loop = await self.step("admission", self.prepare, Case(turn)), asyncio.get_running_loop()

        def sample(count: int) -> list[str]:
            assert resample
            asking = asyncio.run_coroutine_threadsafe(resample(exchange.briefing, count), loop)
            try:
                return asking.result(self._seconds)
            except Exception:
                asking.cancel()
                raise RedraftError("The upstream gave no samples.") from None

        exchange = GuardedExchange(self, replace(case, sample=sample if resample else None))
        if case.action:
            exchange.early = await exchange.settle(case)
        return exchange

    async def step(self, name: Responsibility, lane: Callable[[Case], Awaitable[Case]], case: Case) -> Case:
        try:
            return case if case.action else await lane(case)
        except Exception as error:
            reason = note_failure(name, error)
            return self.guard.blocked(case, Decision(name, name, {"error": reason}, "unknown"), unknown=reason)


class GuardedExchange(Exchange):
    checks: GuardChecks

    def __init__(self, checks: GuardChecks, case: Case) -> None:
        super().__init__(checks, case.turn)
        self.id = case.id
        self.briefing: Sequence[Any] = case.turn.messages()
        self._case = case
        self._traces = 0

    def brief(self, messages: Sequence[Any]) -> Sequence[Any]:
        self.briefing = self.checks.guard.brief(self._case, messages)
        return self.briefing

    async def release(self, text: str, may_rewrite: bool) -> Outcome:
        case = replace(self._case, turn=replace(self.turn, response=text), may_rewrite=may_rewrite)
        case = await self.checks.step("release", self.checks.release, case)
        started, case = time.perf_counter(), await self.checks.step("rewrite", self.checks.rewrite, case)
        if case.rewrite:
            self.checks.shadow_turn(case.turn, case.rewrite, time.perf_counter() - started)
        return await self.settle(case)

    async def block(self, reason: str, unknown: bool = False) -> Outcome:
        decision = Decision("release", "release.checks.filter", {"reason": reason}, "unknown" if unknown else "block")
        return await self.settle(self.checks.guard.blocked(self._case, decision, unknown=reason if unknown else None))

    async def failed(self, reason: str) -> None:
        decision = Decision("generation", "upstream", {"error": reason}, "error")
        await self.settle(self.checks.guard.blocked(self._case, decision, unknown=reason))

    async def settle(self, case: Case) -> Outcome:
        # Each choice has a trace of its own.
        case, self._traces = (
            replace(case, id=f"{case.id}.{self._traces}" if self._traces else case.id),
            self._traces + 1,
        )
        try:
            await self.checks.record(case)
        except Exception as error:
            return await super().block(note_failure("the trace", error), unknown=True)
        last = case.decisions[-1]
        action = _ACTIONS.get(case.action, "blocked")
        return Outcome(action, case.text, None, f"{last.policy}: {last.outcome}", unknown=bool(case.unknown))
