"""Working through chunks in order: in this process, or with the same code on a Ray cluster."""

import logging
import os
import pickle
from collections.abc import Callable, Iterable, Iterator
from itertools import batched
from pathlib import Path
from typing import Any

from redraft.errors import RedraftError, needing

# Chunks handed to Ray at once. Their results are held until all are done, so this bounds the memory.
RAY_CHUNKS = 256


def spread[T, R](start: Callable[[], Callable[[T], R]], chunks: Iterable[T], ray: str | None) -> Iterator[tuple[T, R]]:
    """Each chunk with its result. `start` loads what the work needs, once in every process that does it."""
    if ray:
        yield from _on_ray(start, chunks, ray)
        return
    work = None
    for chunk in chunks:
        work = work or start()
        yield chunk, work(chunk)


class _Worker:
    """Pickles here only cross the user's own cluster, as all of Ray's messages do. None is stored."""

    def __init__(self, start: Callable[[], Callable[[Any], Any]], folder: Path, variables: dict[str, str]) -> None:
        if folder.is_dir():
            os.chdir(folder)
        os.environ.update(variables)
        self._start = start
        self._work: Callable[[Any], Any] | None = None

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        try:
            self._work = self._work or self._start()
            result = self._work(pickle.loads(bytes.fromhex(row["chunk"])))
        except RedraftError as error:
            result = error
        return {"place": row["place"], "result": pickle.dumps(result).hex()}


def _on_ray[T, R](start: Callable[[], Callable[[T], R]], chunks: Iterable[T], address: str) -> Iterator[tuple[T, R]]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    # Otherwise each worker would copy the current folder and build an environment from it.
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    with needing("--ray"):
        import ray
        import ray.data

    try:
        ray.init(address, ignore_reinit_error=True, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError) as error:
        raise RedraftError(f"Can't reach Ray at {address} ({error}). Start it with `ray start --head`.") from None
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    ray.data.DataContext.get_current().enable_progress_bars = False
    resources = ray.cluster_resources()
    # Where endpoints are travels with the job. Keys don't: each node needs its own.
    variables = {name: value for name, value in os.environ.items() if name.endswith(("_API_BASE", "REDRAFT_CACHE"))}
    for window in batched(chunks, RAY_CHUNKS, strict=False):
        rows = [{"place": place, "chunk": pickle.dumps(chunk).hex()} for place, chunk in enumerate(window)]
        workers = min(len(rows), int(resources.get("GPU") or resources.get("CPU", 1)))
        done = ray.data.from_items(rows, override_num_blocks=len(rows)).map(
            _Worker,
            fn_constructor_args=(start, Path.cwd(), variables),
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=workers, initial_size=workers),
            num_cpus=1,
            num_gpus=int("GPU" in resources),
        )
        results: dict[int, R] = {}
        following = 0
        for row in done.iter_rows():
            if isinstance(result := pickle.loads(bytes.fromhex(row["result"])), RedraftError):
                raise result
            results[row["place"]] = result
            while following in results:
                yield window[following], results.pop(following)
                following += 1
