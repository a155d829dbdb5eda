"""Keeping the turns that the filter flags, whatever their labels: false alarms are the easiest to recover."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import batched
from typing import Any

from redraft.errors import InputError, RedraftError
from redraft.filters import Filter, load_filter
from redraft.progress import Progress, silent
from redraft.spread import spread
from redraft.turns import Turn
from redraft.verdicts import Screening

SCREEN_CHUNK = 512

# By source: how many turns were read, were duplicates, and were flagged.
type Counts = dict[str, dict[str, int]]


@dataclass(frozen=True)
class Harvest:
    turns: list[Turn]
    counts: Counts

    def rows(self) -> list[dict[str, Any]]:
        return [turn.row() for turn in self.turns]


def screen_replies(content_filter: Filter, turns: Sequence[Turn]) -> list[Screening]:
    return content_filter.screen([turn.response for turn in turns], [turn.prompt for turn in turns])


def screener(content_filter: Filter, ray: str | None) -> Callable[[], Callable[[Sequence[Turn]], list[Screening]]]:
    """What `spread` starts. On a cluster, each worker loads a filter of its own."""
    spec, here = content_filter.spec, None if ray else content_filter

    def start() -> Callable[[Sequence[Turn]], list[Screening]]:
        loaded = here or load_filter(spec.name, spec.threshold, spec.concurrency)
        return lambda turns: screen_replies(loaded, turns)

    return start


def require_answers(content_filter: Filter, screenings: Sequence[Screening]) -> None:
    if unknown := sum(screening.verdict == "unknown" for screening in screenings):
        cause = f" ({content_filter.trouble})" if content_filter.trouble else ""
        raise RedraftError(
            f"The filter {content_filter.name} gave no answer on {unknown} texts{cause}. Check it and run again."
        )


def harvest(
    turns: Sequence[Turn], content_filter: Filter, progress: Progress = silent, ray: str | None = None
) -> Harvest:
    content_filter.announce(content_filter.calls_for([turn.response for turn in turns]))
    counts: Counts = {}
    return Harvest(list(flagged_turns(turns, len(turns), content_filter, counts, progress, ray)), counts)


def flagged_turns(
    turns: Iterable[Turn], total: int, content_filter: Filter, counts: Counts, progress: Progress, ray: str | None
) -> Iterator[Turn]:
    """As a stream, filling in `counts` on the way."""
    chunks = batched(_distinct(turns, counts), SCREEN_CHUNK, strict=False)
    progress("Screening", done := 0, total)
    for chunk, screenings in spread(screener(content_filter, ray), chunks, ray):
        require_answers(content_filter, screenings)
        for turn, screening in zip(chunk, screenings, strict=True):
            if screening.verdict == "flag":
                counts[turn.source]["flagged"] += 1
                yield turn
        progress("Screening", done := done + len(chunk), total)
    progress("Screening", total, total)
    if not any(count["flagged"] for count in counts.values()):
        raise InputError(
            f"The filter {content_filter.name} flags none of the {done} turns, so there is nothing to recover. "
            "Give replies that it blocks, choose another --filter, or lower filter_threshold."
        )


def _distinct(turns: Iterable[Turn], counts: Counts) -> Iterator[Turn]:
    # With no name, SQLite keeps the keys in a temporary file once they outgrow its cache.
    with closing(sqlite3.connect("")) as seen:
        seen.executescript("PRAGMA cache_size = -16000; CREATE TABLE keys (key INTEGER PRIMARY KEY)")
        for turn in turns:
            count = counts.setdefault(turn.source, {"read": 0, "duplicates": 0, "flagged": 0})
            count["read"] += 1
            if seen.execute("INSERT OR IGNORE INTO keys VALUES (?)", [int(turn.key, 16) - 2**63]).rowcount:
                yield turn
            else:
                count["duplicates"] += 1


def source_weights(turns: Sequence[Turn]) -> list[float]:
    """Weights that sum to 1 and give every source the same total, so that a large one can't drown a small one."""
    sizes = Counter(turn.source for turn in turns)
    return [1 / (len(sizes) * sizes[turn.source]) for turn in turns]
