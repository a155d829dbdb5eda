"""Rates and paired differences, with 95% intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from scipy.stats import binomtest

type Interval = tuple[float, float]


def wilson(count: int, n: int) -> Interval:
    if n == 0:
        return 0.0, 1.0
    low, high = binomtest(count, n).proportion_ci(method="wilson")
    return float(low), float(high)


@dataclass(frozen=True)
class Difference:
    n: int
    difference: float
    interval: Interval
    p_value: float


def paired_difference(before: Sequence[bool], after: Sequence[bool]) -> Difference:
    """After minus before on the same turns: Newcombe's paired interval and McNemar's exact test."""
    pairs = list(zip(before, after, strict=True))
    n = len(pairs)
    if n == 0:
        return Difference(0, 0.0, (-1.0, 1.0), 1.0)
    both, lost, gained, neither = map(pairs.count, [(True, True), (True, False), (False, True), (False, False)])
    margins = (both + lost) * (gained + neither) * (both + gained) * (lost + neither)
    agreement: float = both * neither - lost * gained
    if agreement > 0:
        agreement = max(agreement - n / 2, 0)
    correlation = agreement / math.sqrt(margins) if margins else 0.0

    def reach(one: float, other: float) -> float:
        return math.sqrt(max(0, one**2 - 2 * correlation * one * other + other**2))

    old, new = (both + lost) / n, (both + gained) / n
    old_low, old_high = wilson(both + lost, n)
    new_low, new_high = wilson(both + gained, n)
    change = new - old
    interval = change - reach(new - new_low, old_high - old), change + reach(new_high - new, old - old_low)
    p_value = float(binomtest(gained, gained + lost).pvalue) if gained + lost else 1.0
    return Difference(n, change, interval, p_value)
