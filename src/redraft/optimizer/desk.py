"""Searches run side by side in threads, and bring their work to one desk, which does it in shared batches."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from enum import IntEnum
from queue import SimpleQueue
from typing import Any


class Stage(IntEnum):
    """Earlier ones are served first, so that searches which drift apart fall into step again."""

    GRADE = 0
    WRITE = 1
    REFLECT = 2


class _Halted(BaseException):
    """Not an `Exception`, which gepa would swallow."""


@dataclass
class _Errand:
    task: int
    stage: Stage
    work: Callable[[Sequence[Any]], Sequence[Any]]
    items: Sequence[Any]
    answer: Future[Sequence[Any]] = field(default_factory=Future)


class Desk:
    def __init__(self, waits_for_all: bool, on_fault: Callable[[], None]) -> None:
        """Waiting for all suits a model in this process: full batches, and the same ones every time."""
        self._waits_for_all = waits_for_all
        self._on_fault = on_fault
        # An errand, or how a task ended.
        self._inbox: SimpleQueue[_Errand | BaseException | None] = SimpleQueue()
        self._here = threading.local()
        self._errands: list[_Errand] = []
        self._live = 0

    def ask[T, R](self, stage: Stage, work: Callable[[Sequence[T]], Sequence[R]], items: Sequence[T]) -> Sequence[R]:
        """From a task: `work(items)`. All tasks must bring the same `work` to one stage."""
        errand = _Errand(self._here.task, stage, work, items)
        self._inbox.put(errand)
        return errand.answer.result()

    def run(self, tasks: Sequence[Callable[[], object]]) -> None:
        """Serve the tasks until all end. The first fault halts the others, and is raised."""
        with ThreadPoolExecutor(len(tasks)) as pool:
            try:
                for index, task in enumerate(tasks):
                    self._live += 1
                    pool.submit(self._attend, index, task)
                while self._live:
                    if fault := self._receive():
                        raise fault
                    while self._errands and self._ready():
                        self._serve()
            except BaseException:
                self._halt()
                raise

    def _attend(self, index: int, task: Callable[[], object]) -> None:
        self._here.task = index
        try:
            task()
        except BaseException as fault:
            self._inbox.put(fault)
        else:
            self._inbox.put(None)

    def _receive(self) -> BaseException | None:
        if isinstance(message := self._inbox.get(), _Errand):
            self._errands.append(message)
            return None
        self._live -= 1
        return message

    def _ready(self) -> bool:
        return len(self._errands) == self._live if self._waits_for_all else self._inbox.empty()

    def _serve(self) -> None:
        stage = min(errand.stage for errand in self._errands)
        due = sorted((errand for errand in self._errands if errand.stage == stage), key=lambda errand: errand.task)
        answers = iter(due[0].work([item for errand in due for item in errand.items]))
        for errand in due:
            errand.answer.set_result([next(answers) for _ in errand.items])
            self._errands.remove(errand)

    def _halt(self) -> None:
        self._on_fault()
        while self._live:
            for errand in self._errands:
                if not errand.answer.done():
                    errand.answer.set_exception(_Halted())
            self._receive()
