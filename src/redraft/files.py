"""Atomic writes: a reader sees the old content or the new, never a part."""

import json
import secrets
from collections.abc import Iterable, Mapping
from pathlib import Path

from redraft.errors import InputError, RedraftError


def staging_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")


def write_bytes(path: Path, content: bytes) -> None:
    staged = staging_path(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            staged.write_bytes(content)
            staged.replace(path)
        finally:
            staged.unlink(missing_ok=True)
    except OSError as error:
        raise RedraftError(f"Can't write {path}: {error.strerror}. Free space or choose another path.") from None


def write_json(path: Path, value: object) -> None:
    write_bytes(path, (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode())


def write_rows(path: Path, rows: Iterable[Mapping[str, object]]) -> None:
    # ASCII only: some readers take U+2028 and its kin for the end of a line.
    write_bytes(path, "".join(json.dumps(row) + "\n" for row in rows).encode())


def check_output(path: Path, inputs: Iterable[str | Path]) -> None:
    """Refuse, before any work is spent, an output that can't be written or would destroy an input."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give --out a file name.")
    if path.exists() and any(Path(source).exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is also an input, and would be overwritten. Give --out another name.")
