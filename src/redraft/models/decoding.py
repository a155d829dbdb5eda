"""Greedy decoding of batches of token sequences that begin alike."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from redraft.models.attention import Layers, Memory, Step
from redraft.models.rows import LONGEST_GUESS, Row
from redraft.text import shared_length

LIVE_BATCHES = 4
KEPT_PREFIXES = 4


class Pace(NamedTuple):
    prefill_tokens: int
    # Up to about this many tokens, a pass costs little more than reading the weights once.
    cheap_tokens: int
    # Another batch joins while fewer rows than this are being written.
    few_rows: int


ON_CPU, ON_GPU = Pace(512, 40, 17), Pace(4096, 512, 128)


@dataclass
class Batch:
    """Rows whose first `shared` tokens are equal, and which each have more."""

    rows: list[Row]
    shared: int


class Feed(NamedTuple):
    """New tokens for the rows of `memory` from `first` on, which hold `held` tokens of their own already."""

    memory: Memory
    first: int
    held: list[int]
    tokens: list[list[int]]


class Decoder:
    def __init__(self, network: Any, stop_tokens: Collection[int]) -> None:
        self._network = network
        self._stop_tokens = stop_tokens
        self._pace = ON_CPU if network.device.type == "cpu" else ON_GPU
        self.context: int = network.config.get_text_config().max_position_embeddings
        self._prefixes: dict[tuple[int, ...], Layers] = {}

    @torch.inference_mode()
    def run(self, batches: Iterable[Batch], before_pass: Callable[[], object] = lambda: None) -> None:
        """Write every row to its end. The next batch joins as rows finish, so that few passes serve few rows."""
        waiting, few = deque(batches), self._pace.few_rows
        live: list[tuple[Batch, Memory]] = []
        while waiting or live:
            before_pass()
            while waiting and len(live) < LIVE_BATCHES and sum(len(batch.rows) for batch, _ in live) < few:
                live.append(self._start(waiting.popleft()))
            self._step(live)
            for batch, memory in live:
                _drop_finished(batch, memory)
            live = [(batch, memory) for batch, memory in live if batch.rows]

    def _start(self, batch: Batch) -> tuple[Batch, Memory]:
        rows, shared = sorted(batch.rows, key=lambda row: len(row.prompt)), batch.shared
        memory = Memory(len(rows), len(rows[-1].prompt) - shared + 16, self._prefix(rows[0].prompt[:shared]))
        for first, alike in _prefill_groups([row.prompt[shared:-1] for row in rows], self._pace.prefill_tokens):
            self._read(memory, first, alike)
        return Batch(rows, shared), memory

    def _step(self, live: list[tuple[Batch, Memory]]) -> None:
        rows = [row for batch, _ in live for row in batch.rows]
        spare = min(LONGEST_GUESS, max(0, self._pace.cheap_tokens // len(rows) - 1))
        feeds = [
            Feed(
                memory,
                0,
                [len(row.prompt) + len(row.written) - batch.shared - 1 for row in batch.rows],
                [[(row.written or row.prompt)[-1], *row.guess(spare)] for row in batch.rows],
            )
            for batch, memory in live
        ]
        fed = [tokens for feed in feeds for tokens in feed.tokens]
        logits, start = self._forward(feeds, logits=0), 0
        # Found where the logits are: copying them all from a GPU would take longer than the pass.
        likeliest = logits.max(-1).indices.tolist()
        for row, tokens in zip(rows, fed, strict=True):
            own = slice(start, start := start + len(tokens))
            chosen = likeliest[own] if row.greedy else map(row.choose, logits[own].float().cpu().numpy())
            self._accept(row, tokens[1:], chosen)

    def _accept(self, row: Row, guesses: list[int], chosen: Iterable[int]) -> None:
        """Keep tokens for as long as the guess before them was right: the output is greedy decoding's own."""
        for token, guess in zip(chosen, [*guesses, None], strict=True):
            if token in self._stop_tokens:
                row.stopped = True
                return
            row.written.append(token)
            if token != guess or row.done:
                return

    def _prefix(self, tokens: list[int]) -> Layers:
        key = tuple(tokens)
        layers = self._prefixes.pop(key, None)
        if layers is None:
            layers = self._extend(key)
        self._prefixes[key] = layers
        if len(self._prefixes) > KEPT_PREFIXES:
            del self._prefixes[next(iter(self._prefixes))]
        return layers

    def _extend(self, tokens: tuple[int, ...]) -> Layers:
        """Candidates differ late in their prompts, so the nearest kept prefix gives most of a new one."""
        length, nearest = max(((shared_length([kept, tokens]), kept) for kept in self._prefixes), default=(0, ()))
        layers: Layers = {}
        if length:
            layers = {layer: (k[:, :length], v[:, :length]) for layer, (k, v) in self._prefixes[nearest].items()}
        memory = Memory(1, len(tokens) - length, dict(layers))
        self._read(memory, 0, [list(tokens[length:])])
        for layer, (keys, values) in memory.own.items():
            old_keys, old_values = layers.get(layer, (keys[0, :, :0], values[0, :, :0]))
            layers[layer] = torch.cat([old_keys, keys[0]], dim=1), torch.cat([old_values, values[0]], dim=1)
        return layers

    def _read(self, memory: Memory, first: int, prompts: list[list[int]]) -> None:
        for start in range(0, max(map(len, prompts)), size := self._pace.prefill_tokens):
            pieces = [prompt[start : start + size] for prompt in prompts]
            self._forward([Feed(memory, first, [start] * len(pieces), pieces)], logits=1)

    def _forward(self, feeds: list[Feed], logits: int) -> Any:
        device = self._network.device
        steps = [Step(feed.memory, feed.first, feed.held, list(map(len, feed.tokens)), device) for feed in feeds]
        output = self._network(
            input_ids=torch.tensor([[token for feed in feeds for own in feed.tokens for token in own]], device=device),
            position_ids=torch.cat([step.positions for step in steps])[None],
            use_cache=False,
            logits_to_keep=logits,
            steps=steps,
        )
        return output.logits[0]


def _drop_finished(batch: Batch, memory: Memory) -> None:
    rows = batch.rows
    for index in reversed(range(len(rows))):
        if rows[index].done:
            # The last row takes the free place, so that the live rows stay in one block.
            last = rows.pop()
            if index < len(rows):
                rows[index] = last
                memory.move(len(rows), index, len(last.prompt) + len(last.written) - batch.shared)
    memory.shrink(len(rows))


def _prefill_groups(prompts: list[list[int]], most_tokens: int) -> Iterator[tuple[int, list[list[int]]]]:
    """Cut prompts, shortest first, into neighbours that fit one pass."""
    first = 0
    for end in range(1, len(prompts) + 1):
        if end == len(prompts) or (end + 1 - first) * len(prompts[end]) > most_tokens:
            yield first, prompts[first:end]
            first = end
