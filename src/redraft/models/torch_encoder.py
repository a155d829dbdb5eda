"""Any sentence encoder, on the best device."""

from functools import cached_property
from typing import Any

import torch
from transformers import AutoModel, AutoTokenizer

from redraft.models import hub
from redraft.models.encoder import WINDOW, Encoder, Vectors
from redraft.models.windows import window_batches


class TorchEncoder(Encoder):
    @cached_property
    def _tokenizer(self) -> Any:
        return hub.pretrained(AutoTokenizer, self.name)

    @cached_property
    def _network(self) -> Any:
        return hub.load_network(AutoModel, self.name)

    @property
    def precision(self) -> str:
        return hub.precision()

    def knows(self, word: str) -> bool:
        return word in self._vocabulary

    @cached_property
    def _vocabulary(self) -> frozenset[str]:
        return frozenset(token.lstrip("▁Ġ") for token in self._tokenizer.get_vocab())

    @torch.inference_mode()
    def _totals(self, texts: list[str]) -> Vectors:
        totals = torch.zeros(len(texts), 2, self._network.config.hidden_size)
        for owners, inputs in window_batches(self._tokenizer, texts, WINDOW, self.lead):
            layers = self._network(**inputs, output_hidden_states=True).hidden_states
            states = torch.stack([layers[len(layers) // 2], layers[-1]], dim=1).float()
            sums = (states * inputs["attention_mask"][:, None, :, None]).sum(2)
            totals.index_add_(0, torch.tensor(owners), sums.cpu())
        return totals.numpy()
