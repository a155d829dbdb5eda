"""Blocking work off the event loop, in batches gathered across concurrent requests."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from redraft import deadlines

LOCAL_BATCH = 32


class Lane[T, R]:
    def __init__(self, work: Callable[[Sequence[T]], Sequence[R]], seconds: float, remote_threads: int = 0) -> None:
        """Work in this process gets one thread and batches. Work that waits on an endpoint gets many threads."""
        self._work = work
        self._seconds = seconds
        self._threads, self._batch = (remote_threads, 1) if remote_threads else (1, LOCAL_BATCH)
        self._pool = ThreadPoolExecutor(self._threads)
        self._waiting: dict[asyncio.Future[R], T] = {}
        self._running: set[asyncio.Task[None]] = set()

    async def __call__(self, item: T) -> R:
        """It raises `TimeoutError` at the deadline. An item that nobody waits for any more is never started."""
        answer: asyncio.Future[R] = asyncio.get_running_loop().create_future()
        self._waiting[answer] = item
        if len(self._running) < self._threads:
            self._running.add(asyncio.create_task(self._drain()))
        try:
            async with asyncio.timeout(self._seconds):
                return await answer
        finally:
            self._waiting.pop(answer, None)

    async def _drain(self) -> None:
        try:
            while answers := list(islice(self._waiting, self._batch)):
                items = [self._waiting.pop(answer) for answer in answers]
                results = await asyncio.get_running_loop().run_in_executor(self._pool, self._attempt, items)
                for answer, result in zip(answers, results, strict=True):
                    if not answer.done():
                        answer.set_exception(result) if isinstance(result, Exception) else answer.set_result(result)
        finally:
            self._running.discard(asyncio.current_task())

    def _attempt(self, items: list[T]) -> Sequence[R | Exception]:
        try:
            with deadlines.within(self._seconds):
                return self._work(items)
        except Exception as error:
            if len(items) == 1 or isinstance(error, deadlines.LimitReached):
                return [error] * len(items)
            # One request's fault must not fail the others of its batch.
            return [result for item in items for result in self._attempt([item])]
