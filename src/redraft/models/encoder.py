"""Texts as vectors, from small frozen models."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

type Vectors = NDArray[np.float32]

WINDOW = 256
KEPT_VECTORS = 8000


class Memo[T]:
    """Many heads read the same texts. One thread computes at a time, since each uses every core."""

    def __init__(self, compute: Callable[[list[T]], Vectors]) -> None:
        self._compute = compute
        self._known: dict[T, Vectors] = {}
        self._lock = threading.Lock()

    def __call__(self, items: Sequence[T]) -> Vectors:
        with self._lock:
            if len(self._known) > KEPT_VECTORS:
                self._known.clear()
            if fresh := [item for item in dict.fromkeys(items) if item not in self._known]:
                self._known.update(zip(fresh, self._compute(fresh), strict=True))
            return np.stack([self._known[item] for item in items])

    def clear(self) -> None:
        with self._lock:
            self._known.clear()


class Encoder(ABC):
    def __init__(self, name: str) -> None:
        self.name = name
        self.lead = "query:" if "/e5-" in name else ""  # the E5 models were trained with it
        # [texts, 2, size]: unit means over the whole text of the middle layer (manner) and the last (topic).
        self.encode = Memo(self._unit_means)

    def _unit_means(self, texts: list[str]) -> Vectors:
        totals = self._totals(texts)
        return np.asarray(totals / np.linalg.norm(totals, axis=-1, keepdims=True).clip(1e-12))

    @property
    @abstractmethod
    def precision(self) -> str: ...

    @abstractmethod
    def knows(self, word: str) -> bool: ...

    @abstractmethod
    def _totals(self, texts: list[str]) -> Vectors: ...


def shared_encoder(name: str, light: bool = False) -> Encoder:
    """The judge and the router share one copy. A `light` one needs no torch, if the model allows."""
    return _shared(name, light)


@cache
def _shared(name: str, light: bool) -> Encoder:
    from redraft.models.numpy_encoder import NumpyEncoder, is_bert

    if light and is_bert(name):
        return NumpyEncoder(name)
    from redraft.models.torch_encoder import TorchEncoder

    return TorchEncoder(name)
