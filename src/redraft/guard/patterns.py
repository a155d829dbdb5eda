"""A deployer's regular expressions, run under a time limit so that none can hang the server."""

from functools import cache
from typing import Any

import regex

from redraft.errors import RedraftError


@cache
def compiled(pattern: str) -> Any:
    try:
        return regex.compile(pattern, regex.IGNORECASE)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"not a regular expression ({error}). Correct it") from None


class PatternTimeout(RedraftError):
    pass


def find(pattern: str, text: str, whole: bool = False) -> str | None:
    """What matched: the first group, if the pattern has one."""
    method = compiled(pattern).fullmatch if whole else compiled(pattern).search
    try:
        found = method(text, timeout=0.25 + len(text) / 500_000, concurrent=True)
    except TimeoutError:
        raise PatternTimeout(f"The pattern {pattern[:60]!r} took too long. Simplify it.") from None
    return found and str(next((group for group in found.groups() if group), found[0]))
