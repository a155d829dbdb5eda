"""This package's version, under whichever of its two names it was installed."""

from functools import cache
from importlib.metadata import distributions


@cache
def version() -> str:
    return next(found.version for name in ("redraft", "redraft-runtime") for found in distributions(name=name))
