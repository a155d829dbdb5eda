"""Model answers, kept between runs. The first answer stored wins, so a repeat replays exactly."""

import json
import math
import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from itertools import batched
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from redraft.errors import RedraftError
from redraft.turns import fingerprint

# Answers are saved this many at a time, which is the most that an interruption can lose.
SAVE_EVERY = 256

_CACHING = ContextVar("caching", default=True)


@contextmanager
def uncached() -> Iterator[None]:
    """Read and store nothing: for live traffic, and for finding out what a model says now."""
    with _CACHING.set(False):
        yield


def is_caching() -> bool:
    return _CACHING.get()


def cache_folder() -> Path:
    return Path(os.environ.get("REDRAFT_CACHE") or user_cache_path("redraft"))


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    path = cache_folder() / "answers.sqlite"
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Answers quote users' text.
        path.touch(mode=0o600)
        with closing(sqlite3.connect(path, timeout=60)) as database, database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, value TEXT NOT NULL, stored REAL)"
            )
            yield database
    except (OSError, sqlite3.Error) as error:
        raise RedraftError(
            f"Can't use the cache {path}: {error}. Delete it, or set REDRAFT_CACHE to another folder."
        ) from None


def _read(database: sqlite3.Connection, keys: Sequence[str]) -> dict[str, Any]:
    query = "SELECT key, value FROM answers WHERE key IN (SELECT value FROM json_each(?))"
    return {key: json.loads(value) for key, value in database.execute(query, [json.dumps(keys)])}


def remember[T](
    identity: object,
    questions: Sequence[T],
    answer: Callable[[Sequence[T]], Sequence[Any]],
    describe: Callable[[T], object] = lambda question: question,
) -> list[Any]:
    """Answer each question once. Answers are JSON values; `None` is unknown and is never stored.

    `identity` and `describe(question)` together must cover all that can change an answer.
    """
    if not questions or not is_caching():
        return list(answer(questions)) if questions else []
    scope = fingerprint(identity)
    keys = [fingerprint(scope, describe(question)) for question in questions]
    with _database() as database:
        known = _read(database, keys)
    missing = {key: question for key, question in zip(keys, questions, strict=True) if key not in known}
    for chunk in batched(missing, SAVE_EVERY, strict=False):
        answers = zip(chunk, answer([missing[key] for key in chunk]), strict=True)
        rows = [(key, json.dumps(value), time.time()) for key, value in answers if value is not None]
        with _database() as database:
            database.executemany("INSERT OR IGNORE INTO answers VALUES (?, ?, ?)", rows)
            known |= _read(database, chunk)
    return [known.get(key) for key in keys]


def recall(identity: object, question: object) -> Any:
    """The stored answer, if there is one."""
    return remember(identity, [question], lambda _: [None])[0]


def forget(since: float = 0, until: float = math.inf) -> int:
    """Delete the answers stored in that time, leaving no trace of them in the file."""
    with _database() as database:
        count = database.execute("DELETE FROM answers WHERE stored BETWEEN ? AND ?", [since, until]).rowcount
        database.commit()
        database.execute("VACUUM")
    return count
