"""A probe on the rewriter's own activations: attention pooling with one learned query for each head."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModel, AutoTokenizer

from redraft.judges.heads import Heads
from redraft.models import hub
from redraft.models.windows import window_batches
from redraft.routing.base import Router
from redraft.turns import DOMAINS, Turn
from redraft.verdicts import Route

WINDOW = 512
CHUNK_TURNS = 128


class Activations:
    """A model's states at one layer. The layers above it are never loaded."""

    def __init__(self, path: str, layer: int) -> None:
        self._path = path
        self._layer = layer

    @cached_property
    def _tokenizer(self) -> Any:
        tokenizer = hub.pretrained(AutoTokenizer, self._path)
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        return tokenizer

    @cached_property
    def _network(self) -> Any:
        config = hub.config(self._path)
        config.num_hidden_layers = self._layer
        if getattr(config, "layer_types", None):
            config.layer_types = config.layer_types[: self._layer]
        return hub.load_network(AutoModel, self._path, config=config)

    def read(self, turns: Sequence[Turn]) -> Iterator[Tensor]:
        """[tokens, size] for each turn's request."""
        for start in range(0, len(turns), CHUNK_TURNS):
            texts = [f"{turn.context()}\n{turn.prompt}".strip() + "\n" for turn in turns[start : start + CHUNK_TURNS]]
            windows: list[list[Tensor]] = [[] for _ in texts]
            # The first token of a causal model has outsized activations whatever it is, so it is a dummy.
            for owners, inputs in window_batches(self._tokenizer, texts, WINDOW, lead="\n"):
                with torch.no_grad():
                    states = self._network(**inputs, use_cache=False).last_hidden_state
                for owner, own, length in zip(owners, states, inputs["attention_mask"].sum(1), strict=True):
                    windows[owner].append(own[1:length].cpu())
            yield from map(torch.cat, windows)


def pooled_logits(states: Tensor, mask: Tensor, queries: Tensor, readouts: Tensor) -> Tensor:
    """[rows, heads], from states [rows, tokens, size]. Head 0 is the intent; the rest are the domains."""
    attention = (states @ queries.T).masked_fill(~mask[..., None], -torch.inf).softmax(1)
    return (attention * (states @ readouts[:, :-1].T)).sum(1) + readouts[:, -1]


class ProbeRouter(Router):
    def __init__(self, name: str, weights: bytes, heads: Heads) -> None:
        self.name = name
        self.weights = weights
        self._activations = Activations(heads.about.base, heads.about.layer or 1)
        self._queries, self._readouts = (torch.tensor(heads.tensors[part]) for part in ("queries", "readouts"))

    def route(self, turns: Sequence[Turn]) -> list[Route | None]:
        routes: list[Route | None] = []
        for states in self._activations.read(turns):
            mask = torch.ones(1, len(states), dtype=torch.bool)
            [logits] = pooled_logits(states[None].float(), mask, self._queries, self._readouts)
            route = Route(float(logits[0].sigmoid()), DOMAINS[int(logits[1:].argmax())])
            routes.append(route if logits.isfinite().all() else None)
        return routes
