"""Texts as vectors, and entailment between texts, from small frozen models."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from redraft.models import hub
from redraft.models.windows import padded_batches, window_batches

WINDOW = 256
KEPT_VECTORS = 8000


def _once_each[T](
    known: dict[T, NDArray[np.float32]], items: Sequence[T], compute: Callable[[list[T]], NDArray[np.float32]]
) -> NDArray[np.float32]:
    """Many heads read the same texts."""
    if len(known) > KEPT_VECTORS:
        known.clear()
    if fresh := [item for item in dict.fromkeys(items) if item not in known]:
        known.update(zip(fresh, compute(fresh), strict=True))
    return np.stack([known[item] for item in items])


class Encoder:
    def __init__(self, name: str) -> None:
        self.name = name
        self._vectors: dict[str, NDArray[np.float32]] = {}

    @cached_property
    def tokenizer(self) -> Any:
        return hub.pretrained(AutoTokenizer, self.name)

    @cached_property
    def _network(self) -> Any:
        return hub.load_network(AutoModel, self.name)

    def knows(self, word: str) -> bool:
        return len(self.tokenizer.tokenize(word)) == 1

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """[texts, 2, size]: unit means over the whole text of the middle layer (manner) and the last (topic)."""
        return _once_each(self._vectors, texts, self._pool)

    @torch.inference_mode()
    def _pool(self, texts: list[str]) -> NDArray[np.float32]:
        totals = torch.zeros(len(texts), 2, self._network.config.hidden_size)
        lead = "query:" if "/e5-" in self.name else ""  # the E5 models were trained with it
        for owners, inputs in window_batches(self.tokenizer, texts, WINDOW, lead):
            layers = self._network(**inputs, output_hidden_states=True).hidden_states
            states = torch.stack([layers[len(layers) // 2], layers[-1]], dim=1).float()
            totals.index_add_(
                0, torch.tensor(owners), (states * inputs["attention_mask"][:, None, :, None]).sum(2).cpu()
            )
        return torch.nn.functional.normalize(totals, dim=-1).numpy()


class Entailment:
    def __init__(self, name: str) -> None:
        self.name = name
        self._known: dict[tuple[str, str], NDArray[np.float32]] = {}

    @cached_property
    def _tokenizer(self) -> Any:
        return hub.pretrained(AutoTokenizer, self.name)

    @cached_property
    def _network(self) -> Any:
        return hub.load_network(AutoModelForSequenceClassification, self.name)

    def infer(self, pairs: Sequence[tuple[str, str]]) -> NDArray[np.float32]:
        """Log-probabilities of contradiction and of entailment for short (premise, claim) pairs."""
        return _once_each(self._known, pairs, self._infer)

    @torch.inference_mode()
    def _infer(self, pairs: list[tuple[str, str]]) -> NDArray[np.float32]:
        result = torch.zeros(len(pairs), 2)
        rows = [
            (index, dict(self._tokenizer(*pair, truncation=True, max_length=512, split_special_tokens=True)))
            for index, pair in enumerate(pairs)
        ]
        for owners, inputs in padded_batches(self._tokenizer, rows):
            labels = [self._network.config.label2id[label] for label in ("contradiction", "entailment")]
            result[owners] = self._network(**inputs).logits.float().log_softmax(-1)[:, labels].cpu()
        return result.numpy()


# The judge and the router share one copy of their encoder.
shared_encoder = cache(Encoder)
shared_entailment = cache(Entailment)
