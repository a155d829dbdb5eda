"""Turn flagged chat replies into safe answers or helpful refusals."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from redraft.errors import InputError, RedraftError

if TYPE_CHECKING:
    from redraft.api import (
        check_judge,
        check_router,
        doctor,
        estimate,
        evaluate,
        fit_judge,
        fit_router,
        harvest,
        init,
        load,
        optimize,
        purge,
        rewrite,
        score,
    )
    from redraft.turns import Turn

__all__ = [
    "InputError",
    "RedraftError",
    "Turn",
    "check_judge",
    "check_router",
    "doctor",
    "estimate",
    "evaluate",
    "fit_judge",
    "fit_router",
    "harvest",
    "init",
    "load",
    "optimize",
    "purge",
    "rewrite",
    "score",
]


def __getattr__(name: str) -> Any:
    # On first use, so that `redraft --help` imports next to nothing.
    if name not in __all__:
        raise AttributeError(f"module 'redraft' has no attribute '{name}'")
    return getattr(import_module("redraft.turns" if name == "Turn" else "redraft.api"), name)
