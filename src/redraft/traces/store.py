"""Traces in SQLite, which several workers may write at once and any of them may be killed in."""

import json
import sqlite3
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from redraft.errors import InputError, RedraftError
from redraft.traces.record import Decision, Trace

FORMAT = 1
DEFAULT_FILE = "runs/traces.sqlite"
_SCHEMA = f"""
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS traces (
        id TEXT PRIMARY KEY, stored REAL NOT NULL, action TEXT NOT NULL, flagged INTEGER NOT NULL,
        record TEXT NOT NULL, text TEXT, text_expires REAL
    );
    CREATE INDEX IF NOT EXISTS expiry ON traces (text_expires) WHERE text_expires IS NOT NULL;
    PRAGMA user_version = {FORMAT};
"""
_FORGET = "UPDATE traces SET text = NULL, text_expires = NULL WHERE text_expires IS NOT NULL AND "


class TraceStore:
    def __init__(self, path: Path, create: bool = False) -> None:
        if not create and not path.is_file():
            raise InputError(f"No traces at {path}. `redraft guard` and `redraft serve --policy` write them.")
        self.path = path
        self._lock = threading.Lock()
        with self._failing_clearly():
            path.parent.mkdir(parents=True, exist_ok=True)
            # Changing the journal's mode does not wait for another process that is doing the same.
            with FileLock(path.with_name(f".{path.name}.lock")):
                if not path.exists():
                    path.touch(mode=0o600)
                self._database = sqlite3.connect(path, timeout=20, check_same_thread=False)
                if (found := self._database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                    raise InputError(f"{path} was written by a newer redraft. Upgrade redraft.")
                if not found:
                    self._database.executescript(_SCHEMA)
            self._database.executescript("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON")
        self.expire()

    @contextmanager
    def _failing_clearly(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (OSError, sqlite3.Error) as error:
            raise RedraftError(f"Can't use the traces {self.path}: {error}. Check the file and its disk.") from None

    def close(self) -> None:
        self._database.close()

    def write(self, traces: Sequence[Trace], retention_days: float) -> None:
        stored = time.time()
        rows = [
            (t.id, stored, t.action, t.flagged, json.dumps(replace(t, text=None).row()))
            + ((json.dumps(t.text), stored + 86400 * retention_days) if t.text else (None, None))
            for t in traces
        ]
        with self._failing_clearly(), self._database:
            self._database.executemany("INSERT INTO traces VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def _forget(self, condition: str, *values: object) -> int:
        with self._failing_clearly():
            with self._database:
                count = self._database.execute(_FORGET + condition, values).rowcount
            if count:  # the journal still holds the text
                self._database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return count

    def expire(self) -> int:
        """Delete the text that has passed its retention period. The decisions stay."""
        return self._forget("text_expires <= ?", time.time())

    def forget(self, until: float = 0, turns: Collection[str] = ()) -> int:
        named = "(SELECT value FROM json_each(?2))"
        condition = f"(stored <= ?1 OR id IN {named} OR json_extract(text, '$.id') IN {named})"
        return self._forget(condition, until, json.dumps(list(turns)))

    def read(
        self, trace_id: str | None = None, action: str | None = None, flagged: bool = False, last: int = -1
    ) -> Iterator[Trace]:
        """Newest first. `trace_id` may be the start of one."""
        query = (
            "SELECT record, text FROM traces WHERE substr(id, 1, length(?1)) = ?1 AND action = coalesce(?2, action) "
            "AND flagged >= ?3 ORDER BY rowid DESC LIMIT ?4"
        )
        with self._failing_clearly():
            for record, text in self._database.execute(query, [trace_id or "", action, flagged, last]):
                values = json.loads(record)
                decisions = [Decision(**decision) for decision in values["decisions"]]
                yield Trace(**values | {"decisions": decisions, "text": text and json.loads(text)})
