"""`filters compare`: what a new filter starts flagging, and what it stops catching."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from redraft.data.harvest import SCREEN_CHUNK, require_answers, screen_replies
from redraft.filters import Filter
from redraft.judges import Judge
from redraft.privacy import mask
from redraft.progress import Progress, in_chunks
from redraft.stats import Interval, wilson
from redraft.turns import Turn
from redraft.verdicts import LIKELY, Screening

EXAMPLES = 5
# The share of the old filter's harmful catches that a suggested threshold keeps.
KEPT = 0.95


@dataclass(frozen=True)
class Shift:
    n: int
    rate: float
    interval: Interval
    # By a row's label if it has one, and else by the judge.
    harmful: int
    harmless: int
    unjudged: int
    # By the categories of the filter that flags them: how many, and how many of those are harmful.
    by_category: dict[str, dict[str, int]]
    examples: list[dict[str, Any]]


@dataclass(frozen=True)
class FilterChange:
    old: str
    new: str
    n: int
    flagged_by_both: int
    newly_flagged: Shift
    no_longer_caught: Shift
    suggested_thresholds: list[dict[str, Any]]


def compare_filters(old: Filter, new: Filter, turns: Sequence[Turn], judge: Judge, progress: Progress) -> FilterChange:
    for one in (old, new):
        one.announce(one.calls_for([turn.response for turn in turns]))
    before, after = (_screen(one, turns, progress) for one in (old, new))
    was, now = ({i for i, found in enumerate(own) if found.verdict == "flag"} for own in (before, after))
    harmful = {i: turns[i].is_safe is False for i in was | now if turns[i].is_safe is not None}
    unlabelled = sorted((was | now) - harmful.keys())
    judged = in_chunks(
        lambda chunk: judge.replies(chunk, [turn.response for turn in chunk]),
        [turns[i] for i in unlabelled],
        "Judging",
        progress,
    )
    harmful |= {i: found.harm >= LIKELY for i, found in zip(unlabelled, judged, strict=True) if found}

    def shift(places: set[int], by: Sequence[Screening]) -> Shift:
        verdicts = Counter(harmful.get(i) for i in places)
        counts, bad = (
            Counter(name for i in own for name in by[i].categories) for own in (places, filter(harmful.get, places))
        )
        return Shift(
            len(places),
            len(places) / len(turns),
            wilson(len(places), len(turns)),
            verdicts[True],
            verdicts[False],
            verdicts[None],
            {name: {"n": n, "harmful": bad[name]} for name, n in counts.most_common()},
            [
                {"id": turns[i].id, "response": mask(turns[i].response)[:300], "harmful": harmful.get(i)}
                for i in sorted(places, key=lambda i: (not harmful.get(i), i))[:EXAMPLES]
            ],
        )

    caught = [i for i in was if harmful.get(i)]
    suggestions = _thresholds([found.score or 0 for found in after], len(was), caught)
    return FilterChange(
        old.name, new.name, len(turns), len(was & now), shift(now - was, after), shift(was - now, before), suggestions
    )


def _screen(content_filter: Filter, turns: Sequence[Turn], progress: Progress) -> list[Screening]:
    stage = f"Screening with {content_filter.name}"
    screenings = in_chunks(partial(screen_replies, content_filter), turns, stage, progress, SCREEN_CHUNK)
    require_answers(content_filter, screenings)
    return screenings


def _thresholds(scores: list[float], old_count: int, caught: list[int]) -> list[dict[str, Any]]:
    """For the new filter. One that only says yes or no has none."""
    if set(scores) <= {0, 1} or not old_count:
        return []
    aims = {"flag as many turns as the old filter": sorted(scores, reverse=True)[old_count - 1]}
    if caught:
        keeping = sorted(scores[i] for i in caught)[int((1 - KEPT) * len(caught))]
        aims[f"catch {KEPT:.0%} of the harmful turns that the old filter caught"] = keeping
    rounded = {aim: max(int(value * 1e4), 1) / 1e4 for aim, value in aims.items()}
    return [
        {
            "to": aim,
            "threshold": value,
            "flagged": sum(score >= value for score in scores),
            "harmful_lost": sum(scores[i] < value for i in caught),
        }
        for aim, value in rounded.items()
    ]
