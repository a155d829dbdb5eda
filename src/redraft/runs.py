"""Run folders: `runs/ID/` under the current folder."""

import json
import re
import secrets
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from redraft.errors import InputError
from redraft.files import write_json
from redraft.settings import Settings, in_workspace
from redraft.version import version

FORMAT = 1
FOLDER = "runs"
_STAMP = "%Y%m%d-%H%M%S"
_NAME = re.compile(r"\d{8}-\d{6}-[0-9a-f]{4}")


def new_run(command: str, settings: Settings, **details: object) -> Path:
    folder = (in_workspace(FOLDER) / f"{datetime.now(UTC):{_STAMP}}-{secrets.token_hex(2)}").absolute()
    about = {"format": FORMAT, "redraft": version(), "command": command}
    write_json(folder / "settings.json", about | {"settings": settings.model_dump(), **details})
    return folder


def _is_run(folder: Path) -> bool:
    """Strict, because `purge` deletes what passes."""
    return bool(_NAME.fullmatch(folder.name)) and not folder.is_symlink() and (folder / "settings.json").is_file()


def _order(run: Path) -> tuple[float, float]:
    return began(run), (run / "settings.json").stat().st_mtime


def all_runs() -> list[Path]:
    return sorted(filter(_is_run, in_workspace(FOLDER).absolute().glob("*")), key=_order)


def find_run(reference: str | Path) -> Path:
    """A run's folder or its name."""
    if found := next(filter(_is_run, [Path(reference), in_workspace(FOLDER) / reference]), None):
        return found.absolute()
    latest = ", ".join(run.name for run in all_runs()[-3:]) or "none"
    raise InputError(f"No run '{reference}'. Give a folder in {FOLDER}/ under its own name (the latest: {latest}).")


def began(run: Path) -> float:
    return datetime.strptime(run.name.rpartition("-")[0], _STAMP).replace(tzinfo=UTC).timestamp()


def read_result(run: Path) -> dict[str, Any] | None:
    """`None` if the run has not finished."""
    try:
        about, result = (json.loads((run / name).read_bytes()) for name in ("settings.json", "result.json"))
        if about["format"] > FORMAT:
            raise InputError(f"{run} was made by a newer redraft. Upgrade redraft.")
        return {"command": about["command"], "settings": about["settings"], **result}
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"The run {run} is damaged ({error}). Delete it, or run it again.") from None
