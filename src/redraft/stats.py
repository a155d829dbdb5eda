"""Rates and paired differences, with 95% intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax
from scipy.stats import binom, binomtest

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


def corrected_rate(
    observed: Sequence[bool], on_positives: Sequence[bool], on_negatives: Sequence[bool]
) -> tuple[float, Interval] | None:
    """The true rate behind an imperfect judge's verdicts, given its verdicts on known positives and negatives.

    The posterior median and 95% interval under flat priors. Unlike the Rogan-Gladen formula it does not
    collapse to zero when a judge raises fewer alarms than its error rate predicts. `None` if the judge
    can't be told from chance.
    """
    rng = np.random.default_rng(0)
    recall, false_alarms = (
        rng.beta(1 + sum(seen), 1 + len(seen) - sum(seen), 2000) for seen in (on_positives, on_negatives)
    )
    if np.mean(recall > false_alarms) < 0.975:
        return None
    grid = np.linspace(0, 1, 1001)
    apparent = np.outer(grid, recall) + np.outer(1 - grid, false_alarms)
    posterior = softmax(logsumexp(binom.logpmf(sum(observed), len(observed), apparent), axis=1)).cumsum()
    low, median, high = grid[np.searchsorted(posterior, [0.025, 0.5, 0.975])].tolist()
    return median, (low, high)
