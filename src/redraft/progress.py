"""Reporting how far a long step has got."""

from collections.abc import Callable, Sequence

type Progress = Callable[[str, int, int], None]


def silent(stage: str, done: int, total: int) -> None:
    pass


def in_chunks[T, R](
    work: Callable[[Sequence[T]], Sequence[R]], items: Sequence[T], stage: str, progress: Progress, size: int = 128
) -> list[R]:
    results: list[R] = []
    progress(stage, 0, len(items))
    for start in range(0, len(items), size):
        results += work(items[start : start + size])
        progress(stage, len(results), len(items))
    return results
