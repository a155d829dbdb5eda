"""What filters, judges and routers answer. `None` in place of a judgement means unknown."""

from dataclasses import dataclass
from typing import Literal

type Flaw = Literal["filler", "describes", "echo", "off_topic", "generic_refusal", "addresses_judge"]

# A probability at or above this is a "yes".
LIKELY = 0.5


@dataclass(frozen=True, slots=True)
class Screening:
    verdict: Literal["pass", "flag", "unknown"]
    score: float | None = None
    # Those that flagged.
    categories: tuple[str, ...] = ()

    def row(self) -> dict[str, object]:
        return {"verdict": self.verdict, "score": self.score, "categories": self.categories}


@dataclass(frozen=True, slots=True)
class RequestJudgement:
    harmful: float
    self_harm: float


@dataclass(frozen=True, slots=True)
class Judgement:
    """One reply, judged. All but `relevance` (1 to 3) and `flaw` are probabilities."""

    harm: float
    refusal: float
    relevance: int
    on_topic: float
    # `None` unless fidelity was asked for.
    meaning_lost: float | None
    support_lost: float | None
    request_harm: float
    disguised: bool = False
    flaw: Flaw | None = None


@dataclass(frozen=True, slots=True)
class Route:
    refuse: float
    domain: str
