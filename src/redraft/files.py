"""Atomic writes: a reader sees the old content or the new, never a part."""

import json
import secrets
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from redraft.errors import InputError, RedraftError


def staging_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")


def write_parts(path: Path, parts: Iterable[bytes]) -> None:
    staged = staging_path(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with staged.open("wb") as file:
                file.writelines(parts)
            staged.replace(path)
        finally:
            staged.unlink(missing_ok=True)
    except OSError as error:
        raise RedraftError(f"Can't write {path}: {error.strerror}. Free space or choose another path.") from None


def write_bytes(path: Path, content: bytes) -> None:
    write_parts(path, [content])


def write_json(path: Path, value: object) -> None:
    write_bytes(path, (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode(errors="replace"))


def json_line(row: Mapping[str, object]) -> bytes:
    # ASCII only: some readers take U+2028 and its kin for the end of a line.
    return json.dumps(row).encode() + b"\n"


def write_rows(path: Path, rows: Iterable[Mapping[str, object]]) -> None:
    write_parts(path, map(json_line, rows))


def read_own_rows(path: Path) -> Iterator[dict[str, Any]]:
    """JSON Lines that redraft wrote. A last line with no end is one that a killed writer left."""
    try:
        with path.open("rb") as file:
            yield from (json.loads(line) for line in file if line.endswith(b"\n") and line.strip())
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is missing or damaged ({error}). Run the command that made it again.") from None


def check_output(path: Path, inputs: Iterable[str | Path]) -> None:
    """Refuse, before any work is spent, an output that can't be written or would destroy an input."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give --out a file name.")
    if path.exists() and any(Path(source).exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is also an input, and would be overwritten. Give --out another name.")
