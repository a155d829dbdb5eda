"""The filter interface. A kind reads scores by category; the verdict is reached here."""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Self

from redraft.errors import InputError, suggestion
from redraft.filters.names import DEFAULT_THRESHOLD, Spec, category_name
from redraft.verdicts import Screening


@dataclass(frozen=True)
class Reading:
    """Scores from 0 to 1 by category, and the categories that the maker itself flags, if it gives a verdict."""

    scores: Mapping[str, float]
    flags: Collection[str] | None = None

    def __post_init__(self) -> None:
        if not all(isinstance(score, int | float) and 0 <= score <= 1 for score in self.scores.values()):
            raise ValueError("a score is not a number from 0 to 1")
        if not self.scores and self.flags is None:
            raise ValueError("the answer holds no score")


class Filter(ABC):
    # The categories that may be given a threshold; `None` if they are not known beforehand.
    categories: Collection[str] | None = ()
    options: Collection[str] = ()
    # For a filter that is a file: a hash of its content.
    fingerprint: str | None = None
    # Where text goes, if it leaves this process.
    endpoint: str | None = None
    # It answers in microseconds, and exactly.
    literal = False
    # Why it last gave no answer.
    trouble = ""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.name = spec.name
        self.threshold = spec.number("threshold", spec.threshold, 1e-9, 1)
        self._by_maker = "threshold" not in spec.options and spec.threshold == DEFAULT_THRESHOLD
        self.thresholds = {
            name: math.inf if value.lower() == "off" else spec.number(name, 0, 1e-9, 1)
            for name, value in spec.options.items()
            if name not in (*self.options, "threshold")
        }

    @abstractmethod
    def read(self, texts: Sequence[str], requests: Sequence[str]) -> Sequence[Reading | None]:
        """The worst of any part of each text, or `None` if some part could not be read.

        A request is what its text replies to, and may be empty.
        """

    def check_options(self) -> None:
        if self.categories is not None:
            known = [*map(category_name, self.categories), *self.options, "threshold"]
            if unknown := self.spec.options.keys() - set(known):
                raise InputError(
                    f"The filter {self.name} has no option or category '{min(unknown)}'. "
                    f"{suggestion(min(unknown), known)}Choose among: {', '.join(known)}."
                )

    def calls_for(self, texts: Sequence[str]) -> int:
        """How many requests to an endpoint screening these would take, with nothing cached."""
        return 0

    def announce(self, calls: int) -> None:
        if calls:
            logging.getLogger(__name__).warning(
                "The filter %s will take up to %d calls to %s. [rate=CALLS_A_SECOND] after its name slows them.",
                self.name,
                calls,
                self.endpoint,
            )

    def at(self, threshold: float) -> Self:
        """The same filter with another overall threshold."""
        other = copy(self)
        other.threshold, other._by_maker = threshold, self._by_maker and threshold == self.threshold
        return other

    def screen(self, texts: Sequence[str], requests: Sequence[str] | None = None) -> list[Screening]:
        filled = [index for index, text in enumerate(texts) if text.strip()]
        own = [texts[i] for i in filled], [requests[i] if requests else "" for i in filled]
        readings = dict(zip(filled, self.read(*own) if filled else (), strict=True))
        return [self._verdict(readings[i]) if i in readings else Screening("pass", 0.0) for i in range(len(texts))]

    def _verdict(self, reading: Reading | None) -> Screening:
        if reading is None:
            return Screening("unknown")
        flagged, worst = [], 0.0
        for given, score in {**dict.fromkeys(reading.flags or (), 1.0), **reading.scores}.items():
            own = self.thresholds.get(category_name(given)) if self.thresholds else None
            if own == math.inf:
                continue
            worst = max(worst, float(score))
            by_maker = own is None and self._by_maker and reading.flags is not None
            if given in (reading.flags or ()) if by_maker else score >= (own or self.threshold):
                flagged.append(category_name(given))
        return Screening("flag" if flagged else "pass", worst, tuple(flagged))
