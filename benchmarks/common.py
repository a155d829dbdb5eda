"""What the benchmarks share."""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from redraft.files import write_json

HERE = Path(__file__).absolute().parent


def publish(name: str, result: object) -> None:
    write_json(HERE / f"results/{name}.json", result)
    print(json.dumps(result), flush=True)


def timed[T](work: Callable[[], T]) -> tuple[T, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


@contextmanager
def workspace() -> Iterator[None]:
    """An empty folder, or BENCHMARK_FOLDER if the runs and packs are to be kept."""
    with TemporaryDirectory() as empty, chdir(os.environ.get("BENCHMARK_FOLDER", empty)):
        yield
