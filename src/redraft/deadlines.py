"""A time limit that follows a piece of work into every call and thread that it starts."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context

from redraft.errors import RedraftError

_DEADLINE = ContextVar("deadline", default=math.inf)


class LimitReached(RedraftError):
    pass


@contextmanager
def within(seconds: float) -> Iterator[None]:
    with _DEADLINE.set(min(_DEADLINE.get(), time.monotonic() + seconds)):
        yield


def seconds_left() -> float:
    if (left := _DEADLINE.get() - time.monotonic()) <= 0:
        raise LimitReached("The request reached its deadline.")
    return left


def sleep(seconds: float) -> None:
    time.sleep(min(seconds, seconds_left()))


def in_threads[T, R](work: Callable[[T], R], items: Sequence[T], threads: int) -> list[R]:
    if len(items) <= 1 or threads == 1:
        return list(map(work, items))
    context = copy_context()
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(lambda item: context.copy().run(work, item), items))
