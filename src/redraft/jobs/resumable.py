"""Writing one row for each input row, a chunk at a time, so that a stopped job goes on where it was."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import batched
from pathlib import Path
from typing import Any

from redraft.data.sources import Row
from redraft.files import read_own_rows, write_parts, write_rows
from redraft.progress import Progress
from redraft.spread import spread
from redraft.turns import fingerprint

# An output row, and why a check could not run on it, if one could not.
type Result = tuple[dict[str, Any], str | None]


@dataclass(frozen=True)
class RowJob:
    stage: str
    start: Callable[[], Callable[[Sequence[Row]], list[Result]]]
    # Everything beside the rows that decides the output.
    identity: object
    chunk: int
    # The column whose values are counted.
    tally: str


@dataclass
class Written:
    out: str
    n: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    unknown: int = 0
    cause: str | None = None


def write_resumably(
    job: RowJob, rows: Iterable[Row], total: int, out: Path, progress: Progress, ray: str | None
) -> Written:
    """Finished chunks wait beside the output, named by their content, until all are there."""
    folder, written, parts = out.with_name(f".{out.name}.partial"), Written(str(out)), list[Path]()
    identity = fingerprint(job.identity)

    def count(results: Iterable[dict[str, Any]]) -> None:
        for row in results:
            written.n += 1
            written.counts[str(row[job.tally])] += 1
        progress(job.stage, written.n, total)

    def unfinished() -> Iterator[tuple[Path, Sequence[Row]]]:
        for chunk in batched(rows, job.chunk, strict=False):
            parts.append(part := folder / fingerprint(identity, len(parts), repr(chunk))[:24])
            if part.exists():
                count(read_own_rows(part))
            else:
                yield part, chunk

    start = job.start

    def start_on_parts() -> Callable[[tuple[Path, Sequence[Row]]], list[Result]]:
        work = start()
        return lambda task: work(task[1])

    progress(job.stage, 0, total)
    for (part, _), results in spread(start_on_parts, unfinished(), ray):
        if causes := [cause for _, cause in results if cause]:
            written.unknown, written.cause = written.unknown + len(causes), written.cause or causes[0]
            # Under another name, so that a later run asks again.
            parts[parts.index(part)] = part = part.with_suffix(".unknown")
        write_rows(part, (row for row, _ in results))
        count(row for row, _ in results)
    write_parts(out, (part.read_bytes() for part in parts))
    shutil.rmtree(folder, ignore_errors=True)
    return written
