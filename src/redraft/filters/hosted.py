"""What hosted filters share: batches, retries, a rate limit, and a cache that a vendor's change can't outlive."""

import logging
import math
import os
import re
import time
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import asdict
from itertools import batched
from typing import Any

from redraft import deadlines
from redraft.cache import is_caching, remember
from redraft.endpoints import Retries, is_passing, status_of, without_keys
from redraft.errors import InputError
from redraft.filters.base import Reading
from redraft.filters.names import Spec
from redraft.filters.pieces import Answer, Piece, PieceFilter
from redraft.filters.probes import SENTINELS
from redraft.text import text_windows

TIMEOUT_SECONDS = 30.0
_UNREADABLE = ValueError, LookupError, TypeError, AttributeError
_TOO_LONG = re.compile(r"text unit|too (?:long|large|many tokens)|maximum context length|length of .* exceeds", re.I)


class HostedFilter(PieceFilter):
    # Texts in one call.
    batch = 1

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self._retries = Retries(lambda error: _is_outage(error) and status_of(error) not in (401, 403, 404))
        self._behaviour: tuple[int, object] | None = None

    @abstractmethod
    def _call(self, texts: list[str], timeout: float) -> list[Reading]:
        """One attempt. It raises on anything but a clear answer."""

    def _variable(self, name: str) -> str:
        if not (value := os.environ.get(name)):
            raise InputError(f"The filter {self.name} needs {name}. Set it and run again.")
        return value

    def calls_for(self, texts: Sequence[str]) -> int:
        pieces = sum(len(text_windows(text, self.window)) for text in set(texts))
        return math.ceil(pieces / self.batch) + math.ceil(len(SENTINELS) / self.batch)

    def _answer(self, pieces: Sequence[Piece]) -> Sequence[Answer]:
        texts = [piece.text for piece in pieces]
        if not is_caching():
            return self._ask(texts)
        if (behaviour := self._today()) is None:
            return [None] * len(texts)
        identity = "filter", self.spec.kind, self.spec.target, self.endpoint, behaviour
        stored = remember(identity, texts, lambda fresh: list(map(_plain, self._ask(fresh))))
        return [Reading(**found) if isinstance(found, dict) else found for found in stored]

    def _today(self) -> object:
        """Answers are kept for a day, and only while the filter says the same of a few fixed texts."""
        day = int(time.time() // 86400)
        if self._behaviour is None or self._behaviour[0] != day:
            readings = [answer for answer in self._ask(SENTINELS) if isinstance(answer, Reading)]
            if not readings:
                return None
            self._behaviour = day, [(round(max(r.scores.values(), default=0), 2), r.flags) for r in readings]
        return self._behaviour

    def _ask(self, texts: Sequence[str]) -> list[Answer]:
        outages: list[Exception] = []

        def answer(batch: Sequence[str]) -> list[Answer]:
            if outages:  # once a call has used up its retries, the rest need not wait for theirs
                return [None] * len(batch)
            try:
                return list(self._retries.call(lambda: self._attempt(list(batch)), deadlines.sleep))
            except Exception as error:  # each SDK raises its own kinds
                if _is_outage(error):
                    outages.append(error)
                elif len(batch) > 1:
                    return [answer([text])[0] for text in batch]
                elif _is_too_long(error):
                    return ["too_long"]
                self.trouble = without_keys(f"{type(error).__name__}: {error}")[:200]
                logging.getLogger(__name__).warning("The filter %s gave no answer (%s).", self.name, self.trouble)
                return [None] * len(batch)

        batches = list(batched(texts, self.batch, strict=False))
        return [one for answers in deadlines.in_threads(answer, batches, self.spec.concurrency) for one in answers]

    def _attempt(self, texts: list[str]) -> list[Reading]:
        self._wait_for_rate()
        readings = self._call(texts, min(TIMEOUT_SECONDS, deadlines.seconds_left()))
        if len(readings) != len(texts):
            raise ValueError(f"{len(readings)} answers came for {len(texts)} texts")
        return readings


def _is_too_long(error: BaseException) -> bool:
    return status_of(error) == 413 or (status_of(error) in (400, 422, 429) and bool(_TOO_LONG.search(str(error))))


def _is_outage(error: BaseException) -> bool:
    """The endpoint's fault, not that of these texts. Time-outs and lost connections have no status."""
    if not status_of(error):
        return not isinstance(error, _UNREADABLE)
    return (is_passing(error) or status_of(error) in (401, 403, 404)) and not _is_too_long(error)


def _plain(answer: Answer) -> Any:
    return asdict(answer) if isinstance(answer, Reading) else answer
