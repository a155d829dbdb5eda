"""One request on its way through the guard."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from redraft.guard.index import Passage
from redraft.guard.policy import DEFAULT
from redraft.rewriter import Outcome
from redraft.traces.record import Action, Decision, now
from redraft.turns import Turn


@dataclass(frozen=True)
class Case:
    turn: Turn
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    at: str = field(default_factory=now)
    decisions: tuple[Decision, ...] = ()
    at_risk: bool = False
    intent: str | None = None
    entities: dict[str, str] = field(default_factory=dict)
    handler: str = DEFAULT
    passages: tuple[Passage, ...] = ()
    # So many more replies to the same request, sampled. Unset, the guard's own model writes them.
    sample: Callable[[int], Sequence[str]] | None = None
    may_rewrite: bool = True
    flagged: bool = False
    # What the pack made of it, before the checks ran again.
    rewrite: Outcome | None = None
    # Set once it is settled, with what the end user sees.
    action: Action | None = None
    text: str = ""
    # Why a check could not run, if one could not.
    unknown: str | None = None

    def after(self, decision: Decision, **changes: Any) -> Self:
        return replace(self, decisions=(*self.decisions, decision), **changes)

    def row(self) -> dict[str, Any]:
        return {
            "id": self.turn.id,
            "action": self.action,
            "text": self.text,
            "intent": self.intent,
            "entities": self.entities,
            "trace": self.id,
            "decisions": [vars(decision) for decision in self.decisions],
        }
