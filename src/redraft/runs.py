"""Run folders: `runs/ID/` under the current folder."""

import secrets
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from redraft.files import write_json
from redraft.settings import Settings

FORMAT = 1


def new_run(command: str, settings: Settings, **details: object) -> Path:
    folder = Path("runs", f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}").absolute()
    about = {"format": FORMAT, "redraft": version("redraft"), "command": command}
    write_json(folder / "settings.json", about | {"settings": settings.model_dump(), **details})
    return folder
