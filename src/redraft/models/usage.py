"""What models have been asked, and the limits on money and time that a run's models share."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from redraft import deadlines
from redraft.deadlines import LimitReached

# US dollars for a million input tokens, and for a million output tokens.
type Price = tuple[float, float]


def cost_of(price: Price, input_tokens: float, output_tokens: float) -> float:
    return (price[0] * input_tokens + price[1] * output_tokens) / 1e6


@dataclass
class Usage:
    """Requests really made. The cost is `None` if the model's price is not known."""

    model: str
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None


class Limits:
    def __init__(self, max_cost: float | None = None, max_minutes: float | None = None) -> None:
        self._max_cost = math.inf if max_cost is None else max_cost
        self._deadline = time.monotonic() + 60 * (max_minutes or math.inf)
        self._spent = 0.0
        self._reserved: list[float] = []
        self._settled = threading.Condition()
        self._halted = threading.Event()

    def halt(self) -> None:
        """Let no further request start."""
        self._halted.set()

    def sleep(self, seconds: float) -> None:
        self._halted.wait(min(seconds, self.seconds_left()))

    def seconds_left(self) -> float:
        if self._halted.is_set():
            raise LimitReached("The run was stopped.")
        if (left := self._deadline - time.monotonic()) <= 0:
            raise LimitReached("The run reached --max-minutes.")
        return min(left, deadlines.seconds_left())

    @contextmanager
    def reserve(self, worst_cost: float) -> Iterator[None]:
        """Hold back the most that a request could cost, so that requests in flight can't pass the limit together."""
        with self._settled:
            while self._spent + sum(self._reserved) + worst_cost > self._max_cost:
                if not self._reserved:
                    raise LimitReached(
                        f"The run has spent ${self._spent:.4f}, and one more call could pass --max-cost."
                    )
                self._settled.wait()
            self._reserved.append(worst_cost)
        try:
            yield
        finally:
            with self._settled:
                self._reserved.remove(worst_cost)
                self._settled.notify_all()

    def spend(self, cost: float) -> None:
        with self._settled:
            self._spent += cost
