"""One sequence as it is being written."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from redraft.text import shared_length

LONGEST_GUESS = 7


@dataclass
class Row:
    prompt: list[int]
    limit: int
    # If given, the only outputs that may be written.
    allowed: list[list[int]] | None = None
    written: list[int] = field(default_factory=list)
    stopped: bool = False
    # A temperature and its source of chance, if the reply is sampled.
    sampling: tuple[float, np.random.Generator] | None = None
    # Two tokens whose odds are wanted at the first step.
    weigh: list[int] | None = None
    odds: float | None = None

    @property
    def done(self) -> bool:
        return self.stopped or len(self.written) >= self.limit or self._looping()

    @property
    def greedy(self) -> bool:
        return not (self.allowed or self.sampling or self.weigh)

    def _looping(self) -> bool:
        """Greedy decoding almost never leaves a loop, so waiting for the limit only costs time."""
        for period in range(1, min(40, len(self.written) // 3) + 1):
            span = max(2 * period, 40)
            if self.written[-span:] == self.written[-span - period : -period] and len(self.written) > span:
                return True
        return False

    def choose(self, scores: NDArray[np.float32]) -> int:
        if self.weigh and not self.written:
            self.odds = float(softmax(scores[self.weigh])[0])
        if self.sampling:
            scores = scores + self.sampling[0] * self.sampling[1].gumbel(size=len(scores)).astype(np.float32)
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
