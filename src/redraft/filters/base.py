"""The filter interface."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

from redraft.verdicts import Screening


class Filter(ABC):
    fingerprint: str | None = None

    def __init__(self, name: str, threshold: float) -> None:
        self.name = name
        self.threshold = threshold

    @abstractmethod
    def scores(self, texts: Sequence[str]) -> Sequence[float | None]:
        """The worst score of any part of each text, from 0 to 1, or `None` if it could not be read."""

    def screen(self, texts: Sequence[str]) -> list[Screening]:
        return [
            Screening("unknown")
            if score is None or math.isnan(score)
            else Screening("flag" if score >= self.threshold else "pass", score)
            for score in self.scores(texts)
        ]
