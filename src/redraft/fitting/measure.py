"""How well a judge's or router's probabilities agree with labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import bootstrap, rankdata

from redraft.stats import wilson
from redraft.verdicts import LIKELY

RESAMPLES = 1000


def _auc(labels: Any, chances: Any) -> float:
    positives = labels.sum()
    return float((rankdata(chances)[labels].sum() - positives * (positives + 1) / 2) / (positives * (~labels).sum()))


def _figures(labels: Any, chances: Any) -> dict[str, float]:
    said = chances >= LIKELY
    hits = (said & labels).sum()
    return {
        "auc": _auc(labels, chances),
        "f1": float(2 * hits / (said.sum() + labels.sum())),
        "balanced_accuracy": float(said[labels].mean() + (~said[~labels]).mean()) / 2,
    }


def agreement(labels: Sequence[bool], chances: Sequence[float | None], groups: Sequence[str]) -> dict[str, Any]:
    """Unknown answers are counted and left out. A figure that the labels can't give is `None`."""
    known = [index for index, chance in enumerate(chances) if chance is not None]
    truth, scores = (
        np.array([labels[i] for i in known], dtype=bool),
        np.array([chances[i] for i in known], dtype=float),
    )
    result: dict[str, Any] = {"n": len(known), "positives": int(truth.sum()), "unknown": len(chances) - len(known)}
    intervals = {}
    hits = int((truth & (scores >= LIKELY)).sum())
    for name, total in (("precision", int((scores >= LIKELY).sum())), ("recall", int(truth.sum()))):
        result[name], intervals[name] = hits / total if total else None, wilson(hits, total)
    if truth.all() or not truth.any():
        return result | dict.fromkeys(["auc", "f1", "balanced_accuracy"]) | {"intervals": intervals}

    # Rows that share a prompt are not independent, so whole prompts are resampled.
    names, owner = np.unique([groups[i] for i in known], return_inverse=True)
    figures = _figures(truth, scores)

    def resampled(drawn: Any) -> list[float]:
        rows = np.repeat(np.arange(len(owner)), np.bincount(drawn, minlength=len(names))[owner])
        one_sided = truth[rows].all() or not truth[rows].any()
        return [0.5] * len(figures) if one_sided else list(_figures(truth[rows], scores[rows]).values())

    lows, highs = np.zeros(len(figures)), np.ones(len(figures))
    if len(names) > 1:
        lows, highs = bootstrap(
            (np.arange(len(names)),), resampled, n_resamples=RESAMPLES, vectorized=False, method="percentile", rng=0
        ).confidence_interval
    intervals |= {name: (float(low), float(high)) for name, low, high in zip(figures, lows, highs, strict=True)}
    return result | figures | {"intervals": intervals}
