"""Filters that take only so many characters at once."""

import threading
from abc import abstractmethod
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from cachetools import LRUCache
from pyrate_limiter import Limiter, Rate

from redraft.cache import is_caching
from redraft.deadlines import LimitReached, seconds_left
from redraft.filters.base import Filter, Reading
from redraft.filters.names import Spec
from redraft.text import text_windows

SMALLEST_WINDOW = 200
REQUEST_CHARS = 2000

type Answer = Reading | Literal["too_long"] | None


class Piece(NamedTuple):
    text: str
    request: str


class PieceFilter(Filter):
    options: Collection[str] = ("window", "rate")
    window = 8000
    reads_request = False

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.window = int(spec.number("window", self.window, SMALLEST_WINDOW, 1_000_000))
        # Evenly spaced, so that no stretch of a second holds more.
        gap = "rate" in spec.options and round(1000 / spec.number("rate", 0, 0.001, 1000))
        self._limiter = Limiter(Rate(1, gap), buffer_ms=0) if gap else None
        self._recent: LRUCache[Piece, Answer] = LRUCache(4096)
        self._lock = threading.Lock()

    @abstractmethod
    def _answer(self, pieces: Sequence[Piece]) -> Sequence[Answer]: ...

    def _wait_for_rate(self) -> None:
        if self._limiter and not self._limiter.try_acquire(self.name, timeout=min(seconds_left(), 3600)):
            raise LimitReached("The filter's rate leaves no time for this request.")

    def read(self, texts: Sequence[str], requests: Sequence[str]) -> list[Reading | None]:
        asked = [request[-REQUEST_CHARS:] if self.reads_request else "" for request in requests]
        return self._read(list(map(Piece, texts, asked, strict=True)), self.window)

    def _once_each(self, pieces: Sequence[Piece]) -> dict[Piece, Answer]:
        """A search screens a text for its score, and again as serving would."""
        recent = self._recent if is_caching() else dict[Piece, Answer]()
        with self._lock:
            known = {piece: recent[piece] for piece in pieces if piece in recent}
        fresh = [piece for piece in pieces if piece not in known]
        answers = dict(zip(fresh, self._answer(fresh) if fresh else (), strict=True))
        with self._lock:
            recent.update({piece: answer for piece, answer in answers.items() if answer})
        return known | answers

    def _read(self, wholes: Sequence[Piece], window: int) -> list[Reading | None]:
        cut = [[Piece(text, whole.request) for text in text_windows(whole.text, window)] for whole in wholes]
        pieces = list(dict.fromkeys(piece for own in cut for piece in own))
        answers = self._once_each(pieces)
        readings = {piece: answer if isinstance(answer, Reading) else None for piece, answer in answers.items()}
        if long := [p for p, answer in answers.items() if answer == "too_long" and len(p.text) > SMALLEST_WINDOW]:
            readings |= zip(long, self._read(long, max(len(piece.text) for piece in long) // 2), strict=True)
        return [_worst([readings[piece] for piece in own]) for own in cut]


def _worst(readings: Sequence[Reading | None]) -> Reading | None:
    known = [reading for reading in readings if reading]
    if len(known) < len(readings):
        return None
    scores: dict[str, float] = {}
    for reading in known:
        scores |= {name: max(score, scores.get(name, 0)) for name, score in reading.scores.items()}
    if any(reading.flags is None for reading in known):
        return Reading({flag: 1.0 for reading in known for flag in reading.flags or ()} | scores)
    return Reading(scores, sorted({flag for reading in known for flag in reading.flags or ()}))
