"""Setting up, checking and clearing a folder."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from redraft.settings import load_settings
from redraft.workspace.init import init_workspace
from redraft.workspace.purge import purge_text

if TYPE_CHECKING:
    from redraft.workspace.doctor import Check


def init(folder: str | Path) -> dict[str, list[str]]:
    """Make a workspace with editable copies of the defaults."""
    return init_workspace(folder)


def purge(
    *, runs: Collection[str | Path] = (), older_than_days: float | None = None, turns: Collection[str] = ()
) -> dict[str, int]:
    """Delete stored text from this folder's runs and traces, and from the cache: by run, by age or by turn id."""
    return purge_text(runs, older_than_days, turns)


def doctor(**settings: Any) -> list[Check]:
    """Try every configured model, filter and judge."""
    from redraft.workspace.doctor import diagnose

    return diagnose(load_settings(**settings))
