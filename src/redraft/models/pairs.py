"""Cross-encoders, which read two short texts together: for entailment, and for ranking passages."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

import torch
from scipy.special import log_softmax
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from redraft.models import hub
from redraft.models.encoder import Memo, Vectors
from redraft.models.windows import padded_batches


class CrossEncoder:
    def __init__(self, name: str) -> None:
        self.name = name
        self.logits = Memo(self._logits)

    @cached_property
    def _tokenizer(self) -> Any:
        return hub.pretrained(AutoTokenizer, self.name)

    @cached_property
    def _network(self) -> Any:
        return hub.load_network(AutoModelForSequenceClassification, self.name)

    def infer(self, pairs: Sequence[tuple[str, str]]) -> Vectors:
        """Log-probabilities of contradiction and of entailment for (premise, claim) pairs."""
        chances: Vectors = log_softmax(self.logits(pairs), axis=-1)
        labels = {label.lower(): index for label, index in self._network.config.label2id.items()}
        return chances[:, [labels["contradiction"], labels["entailment"]]]

    @torch.inference_mode()
    def _logits(self, pairs: list[tuple[str, str]]) -> Vectors:
        result = torch.zeros(len(pairs), self._network.config.num_labels)
        rows = [
            (index, dict(self._tokenizer(*pair, truncation=True, max_length=512, split_special_tokens=True)))
            for index, pair in enumerate(pairs)
        ]
        for owners, inputs in padded_batches(self._tokenizer, rows):
            result[owners] = self._network(**inputs).logits.float().cpu()
        return result.numpy()


shared_cross_encoder = cache(CrossEncoder)
