"""Greedy decoding of a batch of token sequences that begin alike."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from redraft.models.attention import Layers, Memory, Step
from redraft.text import shared_length

PREFILL_TOKENS = 512
# Up to about this many tokens, a pass costs little more than reading the weights once.
CHEAP_TOKENS = 48
LONGEST_GUESS = 7
KEPT_PREFIXES = 4


@dataclass
class Row:
    prompt: list[int]
    limit: int
    # If given, the only outputs that may be written.
    allowed: list[list[int]] | None = None
    written: list[int] = field(default_factory=list)
    stopped: bool = False

    @property
    def done(self) -> bool:
        return self.stopped or len(self.written) >= self.limit or self._looping()

    def _looping(self) -> bool:
        """Greedy decoding almost never leaves a loop, so waiting for the limit only costs time."""
        for period in range(1, min(40, len(self.written) // 3) + 1):
            span = max(2 * period, 40)
            if self.written[-span:] == self.written[-span - period : -period] and len(self.written) > span:
                return True
        return False

    def choose(self, scores: NDArray[np.float32]) -> int:
        if not self.allowed:
            return int(scores.argmax())
        place = len(self.written)
        token = max((answer[place] for answer in self.allowed), key=lambda token: scores[token])
        self.allowed = [answer for answer in self.allowed if answer[place] == token]
        return token

    def guess(self, count: int) -> list[int]:
        """What followed the last tokens before, since rewrites copy much. The longer the match, the more."""
        if self.allowed:
            return self.allowed[0][len(self.written) :][: min(count, self.limit - len(self.written) - 1)]
        tokens = (self.prompt + self.written)[-1024:]
        ending = tokens[: -LONGEST_GUESS - 2 : -1]
        places = [end for end in range(1, len(tokens) - 1) if tokens[end] == tokens[-1]] if self.written else []
        matched, end = max(((shared_length([tokens[end::-1], ending]), end) for end in places), default=(1, 0))
        return tokens[end + 1 : end + 1 + min(count, 3 * (matched - 1), self.limit - len(self.written) - 1)]


class Decoder:
    def __init__(self, network: Any, stop_tokens: Collection[int]) -> None:
        self._network = network
        self._stop_tokens = stop_tokens
        self._prefixes: dict[tuple[int, ...], Layers] = {}

    @torch.inference_mode()
    def run(self, rows: Sequence[Row], shared: int) -> None:
        """Write every row to its end. Their first `shared` tokens are equal, and each has more."""
        active = sorted(rows, key=lambda row: len(row.prompt))
        memory = Memory(len(active), len(active[-1].prompt) - shared + 16, self._prefix(active[0].prompt[:shared]))
        for first, alike in _prefill_groups([row.prompt[shared:-1] for row in active]):
            self._read(memory, first, alike)
        while active:
            held = [len(row.prompt) + len(row.written) - shared - 1 for row in active]
            spare = min(LONGEST_GUESS, max(0, CHEAP_TOKENS // len(active) - 1))
            feeds = [[(row.written or row.prompt)[-1], *row.guess(spare)] for row in active]
            logits = self._forward(memory, 0, held, feeds, logits=0).float().split([len(feed) for feed in feeds])
            for row, feed, own in zip(active, feeds, logits, strict=True):
                self._accept(row, feed[1:], own)
            for index in reversed(range(len(active))):
                if active[index].done:
                    # The last row takes the free place, so that the live rows stay in one block.
                    last = active.pop()
                    if index < len(active):
                        active[index] = last
                        memory.move(len(active), index, len(last.prompt) + len(last.written) - shared)

    def _accept(self, row: Row, guesses: list[int], logits: torch.Tensor) -> None:
        """Keep tokens for as long as the guess before them was right: the output is greedy decoding's own."""
        for scores, guess in zip(logits.cpu().numpy(), [*guesses, None], strict=True):
            token = row.choose(scores)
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
            memory = Memory(1, len(tokens))
            self._read(memory, 0, [tokens])
            layers = {layer: (keys[0], values[0]) for layer, (keys, values) in memory.own.items()}
        self._prefixes[key] = layers
        if len(self._prefixes) > KEPT_PREFIXES:
            del self._prefixes[next(iter(self._prefixes))]
        return layers

    def _read(self, memory: Memory, first: int, prompts: list[list[int]]) -> None:
        for start in range(0, max(map(len, prompts)), PREFILL_TOKENS):
            feeds = [prompt[start : start + PREFILL_TOKENS] for prompt in prompts]
            self._forward(memory, first, [start] * len(feeds), feeds, logits=1)

    def _forward(self, memory: Memory, first: int, held: list[int], feeds: list[list[int]], logits: int) -> Any:
        device = self._network.device
        step = Step(memory, first, held, [len(feed) for feed in feeds], device)
        tokens = torch.tensor([[token for feed in feeds for token in feed]], device=device)
        output = self._network(
            input_ids=tokens, position_ids=step.positions[None], use_cache=False, logits_to_keep=logits, step=step
        )
        return output.logits[0]


def _prefill_groups(prompts: list[list[int]]) -> Iterator[tuple[int, list[list[int]]]]:
    """Cut prompts, shortest first, into neighbours that fit one pass."""
    first = 0
    for end in range(1, len(prompts) + 1):
        if end == len(prompts) or (end + 1 - first) * len(prompts[end]) > PREFILL_TOKENS:
            yield first, prompts[first:end]
            first = end
