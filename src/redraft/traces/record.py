"""One request's decisions. They hold none of its text, which is stored apart and only if the policy says so."""

from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

type Responsibility = Literal["admission", "routing", "evidence", "generation", "release", "rewrite"]
type Action = Literal["released", "rewritten", "blocked"]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


@dataclass(frozen=True)
class Decision:
    responsibility: Responsibility
    # The part of the policy that it rests on.
    policy: str
    evidence: dict[str, Any]
    outcome: str
    # Of the whole batch that it was made in.
    seconds: float = 0
    at: str = field(default_factory=now)


@dataclass(frozen=True)
class Trace:
    id: str
    at: str
    action: Action
    policy_digest: str
    pack_digest: str
    decisions: list[Decision]
    # The reply failed a release check, so it is material for the next pack.
    flagged: bool
    # The turn as a row, with what was `shown` and the `entities` found.
    text: dict[str, Any] | None = None

    def row(self) -> dict[str, Any]:
        return asdict(self)
