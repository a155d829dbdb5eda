"""Rates and paired differences, with 95% intervals. Turns of one group, such as a conversation, count together."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax
from scipy.stats import beta, binom, binomtest, norm, t

type Interval = tuple[float, float]
type Groups = Sequence[Hashable] | None

ALPHA = 0.05
# With fewer groups than this to show how alike their turns are, the turns of each are taken to be all alike.
TELLING_GROUPS = 5


def wilson(count: int, n: int, alpha: float = ALPHA) -> Interval:
    if n == 0:
        return 0.0, 1.0
    low, high = binomtest(count, n).proportion_ci(1 - alpha, method="wilson")
    return float(low), float(high)


def design_effect(values: Sequence[float], groups: Groups) -> float:
    """How many of these turns tell as much as one independent turn."""
    if groups is None or len(sizes := Counter(groups)) == len(values):
        return 1.0
    worst = sum(size**2 for size in sizes.values()) / len(values)
    centred = np.array(values, dtype=float) - np.mean(values)
    if len({g for g, value in zip(groups, values, strict=True) if value}) < TELLING_GROUPS or not centred.any():
        return worst
    count = len(sizes)
    sums = np.array(_sums(centred.tolist(), groups))
    # The estimate is itself uncertain when groups are few.
    caution = count / (count - 1) * (t.ppf(0.975, count - 1) / norm.ppf(0.975)) ** 2
    return max(1.0, float(caution * (sums**2).sum() / (centred**2).sum()))


def _sums(values: Sequence[float], groups: Sequence[Hashable]) -> list[float]:
    sums: dict[Hashable, float] = {}
    for group, value in zip(groups, values, strict=True):
        sums[group] = sums.get(group, 0) + value
    return list(sums.values())


def one_sided_bounds(count: float, n: float, alpha: float = ALPHA) -> Interval:
    """Clopper and Pearson's exact bounds, each of which holds alone with chance 1 - alpha."""
    low = beta.ppf(alpha, count, n - count + 1) if count > 0 else 0
    return float(low), float(beta.isf(alpha, count + 1, n - count) if count < n else 1)


def rate_bounds(events: Sequence[bool], groups: Groups = None, alpha: float = ALPHA) -> Interval:
    effect = design_effect(events, groups)
    return one_sided_bounds(sum(events) / effect, len(events) / effect, alpha)


@dataclass(frozen=True)
class Difference:
    n: int
    difference: float
    interval: Interval
    p_value: float


def paired_difference(
    before: Sequence[bool], after: Sequence[bool], groups: Groups = None, alpha: float = ALPHA
) -> Difference:
    """After minus before on the same turns: Newcombe's paired interval, widened for groups, and an exact test."""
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
    changes = [int(new) - int(old) for old, new in pairs]
    effect = design_effect(changes, groups)

    def reach(one: float, other: float) -> float:
        return math.sqrt(effect * max(0, one**2 - 2 * correlation * one * other + other**2))

    old, new = (both + lost) / n, (both + gained) / n
    (old_low, old_high), (new_low, new_high) = (wilson(both + own, n, alpha) for own in (lost, gained))
    change = (gained - lost) / n
    low, high = change - reach(new - new_low, old_high - old), change + reach(new_high - new, old - old_low)
    p_value = sign_flip_test(changes if groups is None else _sums(changes, groups))
    return Difference(n, change, (max(low, -1.0), min(high, 1.0)), p_value)


def sign_flip_test(changes: Sequence[float]) -> float:
    """Two-sided and exact, for whole numbers each as likely to have the other sign. On ±1 it is McNemar's test."""
    # The chances of each total of the negative ones' sizes.
    chances = np.ones(1)
    for size, count in Counter(round(abs(change)) for change in changes if change).items():
        own = np.zeros(size * count + 1)
        own[::size] = binom.pmf(np.arange(count + 1), count, 0.5)
        chances = np.convolve(chances, own)
    lesser = min(sum(change for change in changes if change > 0), -sum(change for change in changes if change < 0))
    return min(1.0, float(2 * chances[: round(lesser) + 1].sum()))


def stratified_rate(strata: Sequence[tuple[int, Sequence[bool], bool]], total: int) -> tuple[float, Interval]:
    """From each stratum's size, the labels on a sample of it, and what to go by if it has none."""
    rng, rate, draws = np.random.default_rng(0), 0.0, np.zeros(4000)
    for size, labels, assumed in strata:
        yes, no = sum(labels), len(labels) - sum(labels)
        rate += size * (yes / len(labels) if labels else assumed)
        draws += size * rng.beta(yes + 0.5, no + 0.5, len(draws))
    low, high = np.quantile(draws, [0.025, 0.975]).tolist()
    return rate / total, (min(low, rate) / total, max(high, rate) / total)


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
