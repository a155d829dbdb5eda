"""Turn flagged chat replies into safe answers or helpful refusals.

The functions are the commands. Keyword arguments that one does not name are settings, as in `redraft.toml`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from redraft.errors import InputError, RedraftError, needing

if TYPE_CHECKING:
    from redraft.api.checks import (
        check_filter,
        check_judge,
        check_router,
        compare_filters,
        fit_filter,
        fit_judge,
        fit_router,
    )
    from redraft.api.guarding import load_guard
    from redraft.api.packs import export, load, promote, rollback, verify
    from redraft.api.reports import frames, write_report
    from redraft.api.rows import harvest, rewrite, score, screen
    from redraft.api.workbench import compare, estimate, evaluate, optimize, placements
    from redraft.api.workspace import doctor, init, purge
    from redraft.turns import Turn

_HOMES = {
    "api.checks": "check_filter check_judge check_router compare_filters fit_filter fit_judge fit_router",
    "api.guarding": "load_guard",
    "api.packs": "export load promote rollback verify",
    "api.reports": "frames write_report",
    "api.rows": "harvest rewrite score screen",
    "api.workbench": "compare estimate evaluate optimize placements",
    "api.workspace": "doctor init purge",
    "turns": "Turn",
}

__all__ = [
    "InputError", "RedraftError", "Turn", "check_filter", "check_judge", "check_router", "compare", "compare_filters",
    "doctor", "estimate", "evaluate", "export", "fit_filter", "fit_judge", "fit_router", "frames", "harvest", "init",
    "load", "load_guard", "optimize", "placements", "promote", "purge", "rewrite", "rollback", "score", "screen",
    "verify", "write_report",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    # On first use, so that a command imports only what it runs.
    for home, names in _HOMES.items():
        if name in names.split():
            with needing(f"redraft.{name}"):
                return getattr(import_module(f"redraft.{home}"), name)
    raise AttributeError(f"module 'redraft' has no attribute '{name}'")
