"""Aliases such as `production`, in `prompt_packs/aliases.json`. Each is a stack, so that a rollback is a pop."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import Field

from redraft.errors import InputError
from redraft.files import write_json
from redraft.packs.format import BLOCK_ONLY, FOLDER, SEED, Blocking
from redraft.settings import Strict, in_workspace

FILE = Path(FOLDER, "aliases.json")
PRODUCTION = "production"


class Entry(Strict):
    # As `name@version`.
    pack: str
    digest: str
    # Enough of the pack to go on blocking in its place, even if its files are lost.
    blocking: Blocking
    block_only: bool = False

    @property
    def name(self) -> str:
        return self.pack.partition("@")[0]

    @property
    def label(self) -> str:
        return BLOCK_ONLY if self.block_only else self.pack


class Aliases(Strict):
    format: int = Field(default=1, le=1)
    aliases: dict[str, list[Entry]] = Field(default_factory=dict)
    # Every promotion and rollback, with its evidence.
    log: list[dict[str, Any]] = Field(default_factory=list)

    def current(self, alias: str, name: str | None = None) -> Entry | None:
        """With a name, the latest of that pack's."""
        return next((entry for entry in reversed(self.aliases.get(alias, [])) if name in (None, entry.name)), None)

    def record(self, action: str, alias: str, entry: Entry, **details: object) -> dict[str, Any]:
        at = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        digest = entry.blocking.pack().manifest.digest if entry.block_only else entry.digest
        self.log.append({"at": at, "action": action, "alias": alias, "pack": entry.label, "digest": digest, **details})
        return self.log[-1]


def check_alias(alias: str) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,31}", alias) or re.fullmatch(rf"v\d+|{SEED}|{BLOCK_ONLY}", alias):
        raise InputError(f"'{alias}' can't be an alias. Use a word in lower case, such as {PRODUCTION}.")


def read_aliases() -> Aliases:
    try:
        return Aliases.check(json.loads(in_workspace(FILE).read_text(encoding="utf-8-sig")), FILE)
    except FileNotFoundError:
        return Aliases()
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{FILE} is damaged ({error}). Restore it from version control, or delete it.") from None


@contextmanager
def editing_aliases() -> Iterator[Aliases]:
    from filelock import FileLock

    (path := in_workspace(FILE)).parent.mkdir(exist_ok=True)
    with FileLock(path.with_name(".aliases.lock")):
        yield (aliases := read_aliases())
        write_json(path, aliases.model_dump(mode="json"))
