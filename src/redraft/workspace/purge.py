"""`purge`: deleting users' text from run folders and the cache. Packs are never changed."""

import json
import shutil
import time
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

from redraft.cache import forget
from redraft.errors import InputError
from redraft.files import read_own_rows, write_json, write_rows
from redraft.runs import FOLDER, all_runs, began, find_run
from redraft.settings import in_workspace
from redraft.traces.store import TraceStore


def purge_text(runs: Collection[str | Path], older_than_days: float | None, turns: Collection[str]) -> dict[str, int]:
    if not runs and older_than_days is None and not turns:
        raise InputError("Say what to delete: --run RUN, --older-than DAYS or --turn ID.")
    if older_than_days is not None and not older_than_days >= 0:
        raise InputError("--older-than takes a number of days, 0 or more.")
    folders = {find_run(run) for run in runs}
    cutoff = 0 if older_than_days is None else time.time() - older_than_days * 86400
    traces = sum(_forget_traces(path, cutoff, turns) for path in in_workspace(FOLDER).glob("*.sqlite"))
    if turns and not traces and not any(_remove_turns(run, turns, dry=True) for run in all_runs()):
        raise InputError(
            f"No run or trace here holds a turn with the id {', '.join(turns)}. See `id` in the runs' files."
        )

    # The cache is keyed by hashes, so it can't tell whose an answer is: all that could be goes.
    answers = forget() if turns else forget(since=min(map(began, folders))) if folders else 0
    if older_than_days is not None:
        folders |= {run for run in all_runs() if began(run) <= cutoff}
        answers += forget(until=cutoff)
    for folder in folders:
        shutil.rmtree(folder)
    rows = sum(_remove_turns(run, turns) for run in all_runs()) if turns else 0
    return {"runs": len(folders), "rows": rows, "traces": traces, "cached_answers": answers}


def _forget_traces(path: Path, until: float, turns: Collection[str]) -> int:
    with closing(TraceStore(path)) as store:
        return store.forget(until, turns)


def _remove_turns(run: Path, ids: Collection[str], dry: bool = False) -> int:
    removed = 0
    for path in run.rglob("*.jsonl"):
        rows = list(read_own_rows(path))
        kept = [row for row in rows if row.get("id") not in ids]
        removed += len(rows) - len(kept)
        if len(kept) < len(rows) and not dry:
            write_rows(path, kept)
    for report in run.glob("report.*") if removed and not dry else ():
        report.unlink()
    if removed and not dry and (path := run / "result.json").exists():
        result = json.loads(path.read_text(encoding="utf-8"))
        if "examples" in result:
            write_json(path, result | {"examples": [row for row in result["examples"] if row["id"] not in ids]})
    return removed
