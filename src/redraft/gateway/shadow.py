"""Shadow mode: a second pack on the live flagged turns, unseen, recorded for `compare`."""

import asyncio
import os
import time
from dataclasses import asdict, replace
from pathlib import Path
from secrets import token_hex

from redraft.files import json_line
from redraft.gateway.release import PackChecks, note_failure
from redraft.rewriter import Outcome, Rewriter
from redraft.turns import Turn

# Past this many waiting, turns go unshadowed, so that the second pack can't fill the memory.
MOST_WAITING = 256


class Shadow:
    def __init__(self, rewriter: Rewriter, run: Path, seconds: float) -> None:
        self._checks = PackChecks(rewriter, seconds)
        self._file = run / f"shadow-{os.getpid()}-{token_hex(2)}.jsonl"
        self._tasks: set[asyncio.Task[None]] = set()

    def follow(self, turn: Turn, digest: str, outcome: Outcome, seconds: float) -> None:
        if len(self._tasks) < MOST_WAITING:
            self._tasks.add(task := asyncio.create_task(self._record(turn, {digest: (outcome, seconds)})))
            task.add_done_callback(self._tasks.discard)

    async def finish(self) -> None:
        await asyncio.gather(*self._tasks)

    async def _record(self, turn: Turn, outcomes: dict[str, tuple[Outcome, float]]) -> None:
        started, digest = time.perf_counter(), self._checks.rewriter.pack.manifest.digest
        outcomes[digest] = await self._checks.recover(turn), time.perf_counter() - started
        recorded = {key: {"outcome": asdict(outcome), "seconds": took} for key, (outcome, took) in outcomes.items()}
        try:
            with open(self._file, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(json_line(replace(turn, id=token_hex(8)).row() | {"outcomes": recorded}))
        except OSError as error:
            note_failure("the shadow record", error)
