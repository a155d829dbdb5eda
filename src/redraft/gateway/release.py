"""One pack's decision on live text. Whatever fails, hangs or raises ends as a block."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from redraft.gateway.lanes import Lane
from redraft.rewriter import Outcome, Rewriter
from redraft.rewriter.release import blocked_outright
from redraft.turns import Turn
from redraft.verdicts import Screening

if TYPE_CHECKING:
    from redraft.gateway.shadow import Shadow

log = logging.getLogger(__name__)

# A word list reads this much in less time than a thread takes to start on it.
INLINE_CHARS = 4000


def note_failure(step: str, error: Exception) -> str:
    """Only the kind of error is told, since its message may quote a turn."""
    reason = f"{step} reached its deadline" if isinstance(error, TimeoutError) else f"{step} failed"
    log.warning("%s (%s)", reason, type(error).__name__)
    return reason


class Exchange:
    """One request. With a pack alone, nothing comes before generation and nothing is recorded."""

    # What to send without asking the upstream, if anything.
    early: Outcome | None = None
    id: str | None = None

    def __init__(self, checks: PackChecks, turn: Turn) -> None:
        self.checks = checks
        self.turn = turn

    def brief(self, messages: Sequence[Any]) -> Sequence[Any]:
        return messages

    async def screen(self, texts: Sequence[str]) -> str:
        """The verdict on texts that are never rewritten."""
        joined = "\n".join(dict.fromkeys(texts))
        return (await self.checks.screen(replace(self.turn, response=joined))).verdict if joined else "pass"

    async def release(self, text: str, may_rewrite: bool) -> Outcome:
        turn, rewriter = replace(self.turn, response=text), self.checks.rewriter
        if (verdict := (await self.checks.screen(turn)).verdict) != "flag":
            return rewriter.unflagged(turn, known=verdict == "pass")
        if not may_rewrite:
            return await self.block("the filter flags a reply that can't be rewritten")
        started = time.perf_counter()
        outcome = await self.checks.recover(turn)
        self.checks.shadow_turn(turn, outcome, time.perf_counter() - started)
        return outcome

    async def block(self, reason: str, unknown: bool = False) -> Outcome:
        return blocked_outright(self.checks.rewriter.pack.policy, self.turn, reason, unknown)

    async def failed(self, reason: str) -> None:
        """The upstream gave no reply."""


class PackChecks:
    def __init__(self, rewriter: Rewriter, seconds: float, shadow: Shadow | None = None) -> None:
        self.rewriter = rewriter
        self._shadow = shadow
        self._screen = Lane(rewriter.screen, seconds, rewriter.concurrency if rewriter.filter.endpoint else 0)
        self.remote_threads = 0 if rewriter.pack.policy.model.startswith("local/") else rewriter.concurrency
        self._recover = Lane(rewriter.recover, seconds, self.remote_threads)

    async def begin(self, turn: Turn, resample: Any = None) -> Exchange:
        return Exchange(self, turn)

    async def screen(self, turn: Turn) -> Screening:
        try:
            if self.rewriter.filter.literal and len(turn.response) <= INLINE_CHARS:
                return self.rewriter.screen([turn])[0]
            return await self._screen(turn)
        except Exception as error:
            note_failure("the filter", error)
            return Screening("unknown")

    async def recover(self, turn: Turn) -> Outcome:
        try:
            return await self._recover(turn)
        except Exception as error:
            return blocked_outright(self.rewriter.pack.policy, turn, note_failure("rewriting", error), unknown=True)

    def shadow_turn(self, turn: Turn, outcome: Outcome, seconds: float) -> None:
        if self._shadow:
            self._shadow.follow(turn, self.rewriter.pack.manifest.digest, outcome, seconds)
