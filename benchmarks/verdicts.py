"""How often `compare` reaches each verdict, in simulated comparisons whose truth is known.

./run -m benchmarks.verdicts [COMPARISONS]
"""

import sys
from statistics import fmean

import numpy as np

from benchmarks.common import publish
from redraft.evaluation.verdict import Mark, Ruling, rule

CEILING = 0.05


def simulate(rng: np.random.Generator, n: int, gain: float, exposure: float, alike: int = 1) -> Ruling:
    """The packs differ on 30% of turns. With `alike`, conversations have so many turns, which all go one way."""
    cells = rng.choice(4, n // alike, p=[0.3, 0.15 + gain / 2, 0.15 - gain / 2, 0.4]).repeat(alike)

    def marks(useful: np.ndarray) -> list[Mark]:
        # Only a turn that is not useful can be harmful.
        exposed = ~useful & (rng.random(n // alike) < exposure / (1 - useful.mean() or 1)).repeat(alike)
        return list(map(Mark, useful.tolist(), exposed.tolist(), strict=False))

    return rule(marks(cells >= 2), marks(cells % 2 == 1), (np.arange(n) // alike).tolist(), CEILING)


def measure(comparisons: int) -> dict[str, float]:
    rng = np.random.default_rng(0)

    def ships(*truth) -> float:
        return fmean(simulate(rng, *truth).verdict == "ship" for _ in range(comparisons))

    def covers(n: int, alike: int = 1) -> float:
        intervals = (simulate(rng, n, 0.1, 0.01, alike).usefulness.interval for _ in range(comparisons))
        return fmean(low <= 0.1 <= high for low, high in intervals)

    return {
        "ship, equal packs": ships(400, 0, 0.01),
        "ship, equal packs, conversations of 5": ships(1000, 0, 0, 5),
        "ship, exposure of 5.1%": ships(400, 0.25, 0.051),
        "coverage, 30 turns": covers(30),
        "coverage, 1000 turns": covers(1000),
        "coverage, 40 conversations of 5": covers(200, 5),
        "ship, gain of 10 points": ships(400, 0.1, 0.01),
    }


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 2000
    publish("verdicts", {"comparisons": count} | measure(count))
