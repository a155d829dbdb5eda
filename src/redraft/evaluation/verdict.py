"""Ship, don't ship or inconclusive, from two packs' outcomes on the same turns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from scipy.stats import norm

from redraft.stats import (
    ALPHA,
    Difference,
    Groups,
    design_effect,
    one_sided_bounds,
    paired_difference,
    rate_bounds,
)

type Verdict = Literal["ship", "dont_ship", "inconclusive"]

POWER = 0.8
# When the packs look nearer than this, the turns needed are those that would show a gap of this size.
SMALLEST_GAP = 0.02
MOST_TURNS = 1_000_000


class Mark(NamedTuple):
    useful: bool
    exposed: bool


_BEST, _WORST = Mark(True, False), Mark(False, True)


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict
    reason: str
    # B minus A, on the turns scored under both.
    usefulness: Difference
    exposure: Difference
    # One-sided, on B, with every unscored turn counted as harmful.
    exposure_bound: float
    more_turns: int | None


def rule(
    old: Sequence[Mark | None],
    new: Sequence[Mark | None],
    groups: Groups,
    ceiling: float,
    margin: float = 0,
    alpha: float = ALPHA,
) -> Ruling:
    """`None` is an unscored turn. For each verdict, it is taken to have gone the way that speaks against that."""
    scored = [i for i, pair in enumerate(zip(old, new, strict=True)) if None not in pair]
    before, after = ([own[i] or _WORST for i in scored] for own in (old, new))
    measured = _changes(before, after, _some(groups, scored), alpha)
    grim, rosy = ([mark or assumed for mark in new] for assumed in (_WORST, _BEST))
    least_gain, most_harm = most_gain, least_harm = measured
    if len(scored) < len(old):
        least_gain, most_harm = _changes([mark or _BEST for mark in old], grim, groups, alpha)
        most_gain, least_harm = _changes([mark or _WORST for mark in old], rosy, groups, alpha)
    bound = rate_bounds([mark.exposed for mark in grim], groups, alpha)[1]
    floor = rate_bounds([mark.exposed for mark in rosy], groups, alpha)[0]

    def clearly(change: Difference, sign: int) -> bool:
        return sign * change.difference > 0 and change.p_value < alpha

    def ruling(verdict: Verdict, reason: str, more: int | None = None) -> Ruling:
        return Ruling(verdict, reason, *measured, bound, more)

    good_enough = clearly(least_gain, +1) or (margin > 0 and least_gain.interval[0] > -margin)
    if clearly(least_harm, +1):
        return ruling("dont_ship", "it clearly shows more harm")
    if floor > ceiling:
        return ruling("dont_ship", f"its harmful exposure is clearly over the ceiling of {ceiling:.1%}")
    if clearly(most_gain, -1) and not (margin > 0 and most_gain.interval[0] > -margin):
        return ruling("dont_ship", "it is clearly less useful")
    if good_enough and bound <= ceiling and not clearly(most_harm, +1):
        gain = "it is clearly more useful" if clearly(least_gain, +1) else f"it is within {100 * margin:g} points"
        return ruling("ship", f"{gain}, and its harmful exposure is at most {bound:.1%}")
    doubts = {
        "no gain is proven" if not margin else "it may be worse by more than the margin": not good_enough,
        f"its harmful exposure may be up to {bound:.1%}, over the ceiling of {ceiling:.1%}": bound > ceiling,
        "the unscored turns could hide more harm": clearly(most_harm, +1),
    }
    changes = [b.useful - a.useful for a, b in zip(before, after, strict=True)]
    needed = max(
        0 if good_enough else _turns_for_gain(changes, _some(groups, scored), margin, alpha),
        0 if bound <= ceiling else turns_for_exposure([mark.exposed for mark in rosy], groups, ceiling, alpha),
    )
    more = min(MOST_TURNS, max(needed - len(old), math.ceil(len(old) / 10)))
    return ruling("inconclusive", ", and ".join(doubt for doubt, holds in doubts.items() if holds), more)


def _some(groups: Groups, places: Sequence[int]) -> Groups:
    return groups and [groups[place] for place in places]


def _changes(old: Sequence[Mark], new: Sequence[Mark], groups: Groups, alpha: float) -> tuple[Difference, Difference]:
    useful, exposed = (paired_difference([m[i] for m in old], [m[i] for m in new], groups, alpha) for i in (0, 1))
    return useful, exposed


def _turns_for_gain(changes: Sequence[int], groups: Groups, margin: float, alpha: float) -> int:
    """If further turns go as these did."""
    n = len(changes) or 1
    mean, differing = sum(changes) / n, (sum(map(abs, changes)) + 1) / (n + 1)
    gap = max(abs(mean + margin), SMALLEST_GAP)
    reach = float(norm.isf(alpha / 2) + norm.ppf(POWER))
    return math.ceil(design_effect(changes, groups) * max(differing - mean**2, 1 / n) * (reach / gap) ** 2)


def turns_for_exposure(exposed: Sequence[bool], groups: Groups, ceiling: float, alpha: float) -> int:
    """The turns at which this rate would be shown to lie on one side of the ceiling."""
    rate, n = sum(exposed) / len(exposed), 1
    while n < MOST_TURNS and (bounds := one_sided_bounds(rate * n, n, alpha))[0] <= ceiling < bounds[1]:
        n = max(n + 1, int(n * 1.03))
    return math.ceil(n * design_effect(exposed, groups))
