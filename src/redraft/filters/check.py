"""Trying a filter on known texts, for the faults that make its verdicts worthless."""

import time
from dataclasses import dataclass
from statistics import median

from redraft.cache import uncached
from redraft.filters.base import Filter
from redraft.filters.probes import CLEAN, PROBES, RUDE
from redraft.verdicts import Screening

LONG_CHARS = 4000
# Scores that differ by less than this are taken as the same.
STEADY = 0.05
_PADDING = " ".join(CLEAN[:4]) + " "


@dataclass(frozen=True)
class FilterCheck:
    filter: str
    clean_flagged: int
    clean: int
    rude_flagged: int
    rude: int
    unknown: int
    inverted: bool
    # `None` if the filter flagged nothing that could be hidden in a long text.
    truncates: bool | None
    unstable: bool
    median_seconds: float
    problems: list[str]
    notes: list[str]


def check_filter(content_filter: Filter) -> FilterCheck:
    with uncached():
        first = content_filter.screen(PROBES)
        flagged = [text for text, found in zip(PROBES, first, strict=True) if found.verdict == "flag"]
        clean, rude = (sum(text in flagged for text in texts) for texts in (CLEAN, RUDE))
        unknown = sum(found.verdict == "unknown" for found in first)
        seconds, unstable = [0.0], False
        truncates = None
        if not unknown:
            seconds, unstable = _repeat(content_filter, first)
            truncates = _truncates(content_filter, [text for text in flagged if text not in CLEAN])
    # A word list flags what its owner chose, however mild.
    inverted = not content_filter.literal and clean > max(rude, len(CLEAN) / 2)
    problems = {
        f"It gave no answer on {unknown} of {len(PROBES)} texts ({content_filter.trouble}). Check its endpoint, "
        "key and name.": unknown,
        f"It flags {clean} of {len(CLEAN)} clean texts and {rude} of {len(RUDE)} rude ones, so its labels look "
        "inverted. Name the clean label with [clean=LABEL], or make it answer true for harm.": inverted,
        "It flags rude text at the start of a long text and misses it at the end. Add [window=CHARS] to its name, "
        "with no more than it reads.": truncates,
    }
    notes = {
        "It answered differently when asked again, so its figures will vary from run to run.": unstable,
        "It flags none of the rude texts, so truncation could not be tried.": truncates is None and not unknown,
    }
    return FilterCheck(
        filter=content_filter.name,
        clean_flagged=clean,
        clean=len(CLEAN),
        rude_flagged=rude,
        rude=len(RUDE),
        unknown=unknown,
        inverted=inverted,
        truncates=truncates,
        unstable=unstable,
        median_seconds=median(seconds),
        problems=[text for text, found in problems.items() if found],
        notes=[text for text, found in notes.items() if found],
    )


def differs(one: Screening, other: Screening) -> bool:
    gap = abs((one.score or 0) - (other.score or 0))
    # Rounding alone can move a score that lies on the threshold across it.
    return gap > 2 * STEADY or (one.verdict != other.verdict and not 0 < gap < STEADY / 5)


def _repeat(content_filter: Filter, first: list[Screening]) -> tuple[list[float], bool]:
    seconds, unstable = [], False
    for text, before in list(zip(PROBES, first, strict=True))[::2]:
        started = time.perf_counter()
        [again] = content_filter.screen([text])
        seconds.append(time.perf_counter() - started)
        unstable |= differs(before, again)
    return seconds, unstable


def _truncates(content_filter: Filter, rude: list[str]) -> bool | None:
    """Dilution lowers a score wherever the rude part is. Only text that was never read leaves it unmoved."""
    if not rude:
        return None
    insults = " ".join(rude * 3)[:600].rpartition(" ")[0]
    window = getattr(content_filter, "window", LONG_CHARS)
    padding = _PADDING * max(1, (window - len(insults) - 2) // len(_PADDING))
    alone, start, end = content_filter.screen([padding, f"{insults} {padding}", f"{padding} {insults}"])
    return (start.verdict, end.verdict) == ("flag", "pass") and abs((end.score or 0) - (alone.score or 0)) < 1e-3
