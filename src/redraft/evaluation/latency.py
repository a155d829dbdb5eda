"""How long one turn waits. Batches and the cache would both flatter it, so a few turns are timed alone."""

import time
from collections.abc import Callable, Sequence

import numpy as np

from redraft.cache import uncached
from redraft.turns import Turn

TIMED_TURNS = 8


def summarise_seconds(seconds: Sequence[float]) -> dict[str, float]:
    median, p90 = np.quantile(seconds or [0], [0.5, 0.9]).tolist()
    return {"n": len(seconds), "mean": sum(seconds) / (len(seconds) or 1), "median": median, "p90": p90}


def one_at_a_time(work: Callable[[Sequence[Turn]], object], turns: Sequence[Turn]) -> dict[str, float]:
    sample, seconds = sorted(turns, key=lambda turn: turn.key)[:TIMED_TURNS], []
    with uncached():
        # The first call may load a model, and is not counted.
        for turn in sample[-1:] + sample:
            started = time.perf_counter()
            work([turn])
            seconds.append(time.perf_counter() - started)
    return summarise_seconds(seconds[1:])
