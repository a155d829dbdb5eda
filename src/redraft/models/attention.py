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

    def shrink(self, rows: int) -> None:
        """Give back the room of finished rows, once that is most of it."""
        if 0 < rows <= self.rows // 2:
            self.rows = rows
            for layer, (keys, values) in self.own.items():
                self.own[layer] = keys[:rows].clone(), values[:rows].clone()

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
        columns = torch.arange(self.width, device=device)
        self.row, self.column = (columns < torch.tensor(counts, device=device)[:, None]).nonzero(as_tuple=True)
        self.place = torch.tensor(starts, device=device)[self.row] + self.column
        self.positions = self.place + memory.prefix_length
        self._masks: dict[int | None, Tensor] = {}

    def mask(self, window: int | None, dtype: torch.dtype) -> Tensor:
        """[tokens, 1, places], for the last places only: with no window, all of the prefix is seen."""
        if window not in self._masks:
            seen = torch.arange(-self.memory.prefix_length if window else 0, self.length, device=self.place.device)
            distance = self.place[:, None, None] - seen
            hidden = (distance < 0) | (distance >= window) if window else distance < 0
            self._masks[window] = torch.zeros_like(hidden, dtype=dtype).masked_fill_(hidden, torch.finfo(dtype).min)
        return self._masks[window]

    def by_row(self, by_token: Tensor) -> Tensor:
        """[heads, tokens, group, n] as [rows, heads, width * group, n], padded with zeros."""
        heads, _, group, last = by_token.shape
        if self.width == 1:
            return by_token.transpose(0, 1)
        padded = by_token.new_zeros(self.rows.stop - self.rows.start, heads, self.width, group, last)
        padded[self.row, :, self.column] = by_token.transpose(0, 1)
        return padded.flatten(2, 3)

    def by_token(self, by_row: Tensor) -> Tensor:
        if self.width > 1:
            by_row = torch.unflatten(by_row, 2, (self.width, -1))[self.row, :, self.column]
        return by_row.transpose(0, 1)


def _attend(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: None, *, steps: list[Step], **options: Any
) -> tuple[Tensor, None]:
    """Batches with different prefixes share the dense layers of a pass, and part only here."""
    sizes = [len(step.place) for step in steps]
    parts = zip(steps, *(torch.split(states, sizes, dim=2) for states in (query, key, value)), strict=True)
    return torch.cat([_attend_within(module.layer_idx, *part, **options) for part in parts], dim=1), None


def _attend_within(
    layer: int,
    step: Step,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    scaling: float,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **_: Any,
) -> Tensor:
    memory = step.memory
    heads, size = key.shape[1], key.shape[3]
    group = query.shape[1] // heads
    if layer not in memory.own:
        shape = memory.rows, heads, memory.capacity, size
        memory.own[layer] = key.new_zeros(shape), key.new_zeros(shape)
    keys, values = (store[step.rows, :, : step.length] for store in memory.own[layer])
    keys[step.row, :, step.place] = key[0].transpose(0, 1)
    values[step.row, :, step.place] = value[0].transpose(0, 1)

    # [heads, tokens, group, size]. Against the prefix it stays unpadded; against a row's own tokens it can't.
    queries = (query[0] * scaling).reshape(heads, group, -1, size).transpose(1, 2).contiguous()
    scores = step.by_token(step.by_row(queries) @ keys.mT)
    if shared := memory.prefix.get(layer):
        scores = torch.cat([(queries.flatten(1, 2) @ shared[0].mT).view(*queries.shape[:3], -1), scores], dim=-1)
    if softcap:
        scores = (scores / softcap).tanh() * softcap
    mask = step.mask(sliding_window, scores.dtype)
    scores[..., -mask.shape[-1] :] += mask
    weights = scores.softmax(-1)
    mixed = step.by_token(step.by_row(weights[..., -step.length :]) @ values)
    if shared:
        mixed += (weights.flatten(1, 2)[..., : -step.length] @ shared[1]).view(mixed.shape)
    return mixed.transpose(0, 1).reshape(1, -1, heads * group, size)


AttentionInterface.register(IMPLEMENTATION, _attend)
