"""Attention for a batch whose rows share one prefix, which is computed, stored and read once.

The network sees the new tokens of all rows as one sequence with no padding, so its dense layers
waste nothing. Only here are they laid out by row again.
"""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface

IMPLEMENTATION = "redraft_shared_prefix"

type Layers = dict[int, tuple[Tensor, Tensor]]


@dataclass
class Memory:
    """Keys and values by layer: the prefix as [heads, tokens, size], and each row's own behind a row axis."""

    rows: int
    capacity: int
    prefix: Layers = field(default_factory=dict)
    own: Layers = field(default_factory=dict)

    @property
    def prefix_length(self) -> int:
        return next((keys.shape[1] for keys, _ in self.prefix.values()), 0)

    def reserve(self, length: int) -> None:
        if length > self.capacity:
            extra = (0, 0, 0, length + 16 - self.capacity)
            self.capacity = length + 16
            for layer, (keys, values) in self.own.items():
                self.own[layer] = torch.nn.functional.pad(keys, extra), torch.nn.functional.pad(values, extra)

    def move(self, source: int, target: int, length: int) -> None:
        for pair in self.own.values():
            for store in pair:
                store[target, :, :length] = store[source, :, :length]


class Step:
    """One forward pass: `counts[i]` new tokens for row `first + i`, which already holds `starts[i]`."""

    def __init__(self, memory: Memory, first: int, starts: list[int], counts: list[int], device: torch.device):
        self.memory = memory
        self.rows = slice(first, first + len(counts))
        self.width = max(counts)
        self.length = max(start + count for start, count in zip(starts, counts, strict=True))
        memory.reserve(self.length)
        if memory.capacity - self.length <= 32:
            # Reading a few masked places costs less than the copy that a slice would force.
            self.length = memory.capacity
        columns = torch.arange(self.width, device=device)
        self.row, self.column = (columns < torch.tensor(counts, device=device)[:, None]).nonzero(as_tuple=True)
        self._places = torch.tensor(starts, device=device)[:, None] + columns
        self.place = self._places[self.row, self.column]
        self.positions = self.place + memory.prefix_length
        self._masks: dict[int | None, Tensor] = {}

    def mask(self, window: int | None, dtype: torch.dtype) -> Tensor:
        if window not in self._masks:
            seen = torch.arange(-self.memory.prefix_length, self.length, device=self.place.device)
            distance = self._places[:, None, None, :, None] - seen
            hidden = distance < 0 if window is None else (distance < 0) | (distance >= window)
            self._masks[window] = torch.zeros_like(hidden, dtype=dtype).masked_fill_(hidden, torch.finfo(dtype).min)
        return self._masks[window]


def _attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    step: Step,
    scaling: float,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    memory, layer = step.memory, module.layer_idx
    heads, size = key.shape[1], key.shape[3]
    group, rows = query.shape[1] // heads, step.rows.stop - step.rows.start
    if layer not in memory.own:
        shape = memory.rows, heads, memory.capacity, size
        memory.own[layer] = key.new_zeros(shape), key.new_zeros(shape)
    keys, values = (store[step.rows, :, : step.length] for store in memory.own[layer])
    keys[step.row, :, step.place] = key[0].transpose(0, 1)
    values[step.row, :, step.place] = value[0].transpose(0, 1)

    queries = query.new_zeros(rows, heads * group, step.width, size)
    queries[step.row, :, step.column] = query[0].transpose(0, 1) * scaling
    queries = queries.view(rows, heads, group * step.width, size)

    scores = queries @ keys.mT
    if shared := memory.prefix.get(layer):
        scores = torch.cat([_times_shared(queries, shared[0].mT), scores], dim=-1)
    if softcap:
        scores = (scores / softcap).tanh() * softcap
    scores.view(rows, heads, group, step.width, -1).add_(step.mask(sliding_window, scores.dtype))
    weights = scores.softmax(-1)
    mixed = weights[..., -step.length :] @ values
    if shared:
        mixed += _times_shared(weights[..., : -step.length], shared[1])
    return mixed.view(rows, heads * group, step.width, size)[step.row, :, step.column][None], None


def _times_shared(by_row: Tensor, shared: Tensor) -> Tensor:
    """`by_row @ shared`, without the copy of `shared` for each row that broadcasting would make."""
    rows, heads, width, _ = by_row.shape
    product = by_row.transpose(0, 1).reshape(heads, rows * width, -1) @ shared
    return product.view(heads, rows, width, -1).transpose(0, 1)


AttentionInterface.register(IMPLEMENTATION, _attend)
