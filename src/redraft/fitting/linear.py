"""One linear head, fitted by regularised logistic regression."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedGroupKFold

from redraft.judges.heads import Array

PENALTIES = (10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01)
FOLDS = 4
# Blocks narrower than this are chosen measures, not embeddings, and each of their columns counts for more.
NARROW = 100


def fit_head(
    blocks: Sequence[Array], labels: ArrayLike, groups: Sequence[str], weights: ArrayLike = 1.0, caution: float = 1
) -> Array:
    """A head on the unscaled blocks. Rows of one group stay together while the penalty is chosen.

    `caution` multiplies that penalty, for a head that will meet text unlike its examples.
    """
    features, targets = np.hstack(blocks), np.asarray(labels)
    sample_weight = np.broadcast_to(weights, targets.shape).astype(np.float32)
    centre, scale = features.mean(0), np.hstack([_scale(block) for block in blocks])
    scaled = (features - centre) * scale

    folds = list(StratifiedGroupKFold(FOLDS, shuffle=True, random_state=0).split(scaled, targets, groups))
    # One fold is evidence enough when there are many rows.
    folds = folds[:1] if len(targets) > 2000 else folds
    models = [LogisticRegression(max_iter=300, tol=3e-5, warm_start=True) for _ in folds]
    best = np.inf, PENALTIES[0]
    for penalty in PENALTIES:
        loss = 0.0
        for model, (fit, held) in zip(models, folds, strict=True):
            model.set_params(alpha=penalty).fit(scaled[fit], targets[fit], sample_weight[fit])
            known = held[np.isin(targets[held], model.classes_)]
            chances = model.predict_proba(scaled[known])
            loss += log_loss(targets[known], chances, sample_weight=sample_weight[known], labels=model.classes_)
        if loss > best[0]:
            break
        best = loss, penalty
    model = models[0].set_params(alpha=caution * best[1], warm_start=False).fit(scaled, targets, sample_weight)
    slopes = model.coef_ * scale
    return np.column_stack([slopes, model.intercept_ - slopes @ centre]).astype(np.float32)


def _scale(block: Array) -> Array:
    spread = block.std(0)
    if block.shape[1] < NARROW:
        return np.asarray(0.25 / np.maximum(spread, 0.01), dtype=np.float32)
    # Adding the mean spread keeps rare columns from being blown up.
    scale = 1 / (spread + spread.mean() + 1e-9)
    return np.asarray(scale / (np.linalg.norm(spread * scale) or 1), dtype=np.float32)
