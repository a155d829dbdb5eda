"""The deployer's examples as vectors, and the intents that a request is nearest to."""

import numpy as np

from redraft.models.encoder import Vectors

# The share of an intent's score that its one nearest example gives. The rest is from the mean of its examples.
NEAREST_SHARE = 0.3
# A few examples tell little of how they vary, so this much even spread is added to what they show.
SHRINKAGE = 4


def _unit(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9))


class Library:
    def __init__(self, examples: Vectors, sizes: list[int]) -> None:
        self._examples, self._starts = examples, np.cumsum([0, *sizes[:-1]])
        means = np.add.reduceat(examples, self._starts) / np.array(sizes, dtype=np.float32)[:, None]
        within = examples - np.repeat(means, sizes, axis=0)
        spreads, directions = np.linalg.eigh(within.T @ within)
        # The directions in which one intent's examples differ are wording, so they count for less.
        self._scaling = directions / np.sqrt(spreads.clip(0) + SHRINKAGE * spreads.mean() + 1e-6)
        self._centre = examples.mean(0)
        self._scaled_examples = self._scaled(examples)

    def _scaled(self, vectors: Vectors) -> Vectors:
        return _unit((vectors - self._centre) @ self._scaling)

    def _scores(self, requests: Vectors, examples: Vectors) -> Vectors:
        nearest = np.maximum.reduceat(requests @ examples.T, self._starts, axis=1)
        means = _unit(np.add.reduceat(examples, self._starts))
        return np.asarray(NEAREST_SHARE * nearest + (1 - NEAREST_SHARE) * (requests @ means.T))

    def rank(self, requests: Vectors, count: int) -> list[list[tuple[int, float]]]:
        """Best first, each with its plain likeness, which means the same in every library."""
        orders = np.argsort(-self._scores(self._scaled(requests), self._scaled_examples))[:, :count].tolist()
        likenesses = self._scores(requests, self._examples).tolist()
        return [[(place, own[place]) for place in order] for order, own in zip(orders, likenesses, strict=True)]
