"""Failures that a user can act on. Each message names the remedy."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_FULL = "the full redraft, not redraft-runtime"
# What to install, by the module that is missing.
_INSTALL = {
    **dict.fromkeys(["azure", "boto3", "botocore", "mistralai", "openai"], "the extra redraft[hosted]"),
    **dict.fromkeys(["torch", "transformers", "dspy", "gepa", "sklearn", "faiss", "matplotlib", "pandas"], _FULL),
    **dict.fromkeys(["datasets", "pyarrow", "python_calamine", "bm25s"], _FULL),
    "ray": "the extra redraft[ray]",
}


class RedraftError(Exception):
    """The work could not be done."""

    exit_status = 1


class InputError(RedraftError):
    """A file, flag or setting is wrong."""

    exit_status = 2


def suggestion(word: str, known: Iterable[str]) -> str:
    near = difflib.get_close_matches(word.lower(), list(known), n=1)
    return f"Did you mean '{near[0]}'? " if near and near[0] != word else ""


@contextmanager
def needing(what: str) -> Iterator[None]:
    """Turn a missing optional library into the name of what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (library := (error.name or "").partition(".")[0]) not in _INSTALL:
            raise
        raise InputError(f"{what} needs {library}, which is not installed. Install {_INSTALL[library]}.") from None
