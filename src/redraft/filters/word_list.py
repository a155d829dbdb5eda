"""A list of terms, one a line, matched as whole words in any letter case: `words/FILE`."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from redraft.errors import InputError
from redraft.filters.base import Filter, Reading
from redraft.filters.names import Spec
from redraft.settings import in_workspace
from redraft.turns import fingerprint

MOST_TERM_CHARS = 200
# Chinese, Japanese and Thai are written without spaces, so their terms have no word edges.
_SPACED_LETTER = r"[^\W_\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]"
_INVISIBLE = re.compile("[\u00ad\u200b-\u200d\u2060\ufeff]")
_READINGS = {True: Reading({"listed": 1.0}), False: Reading({"listed": 0.0})}


class WordListFilter(Filter):
    literal = True

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        terms = _read_terms(in_workspace(spec.target))
        self.fingerprint = fingerprint(terms)
        edge = f"(?:(?<!{_SPACED_LETTER})|(?!{_SPACED_LETTER}))"
        self._pattern = re.compile(f"{edge}{_any_of(terms)}{edge}")

    def read(self, texts: Sequence[str], requests: Sequence[str]) -> list[Reading]:
        return [_READINGS[self._pattern.search(_fold(text)) is not None] for text in texts]


def _read_terms(path: Path) -> list[str]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"Can't read the word list {path}: {error}. Give a UTF-8 file, one term a line.") from None
    terms = set()
    for number, line in enumerate(lines, 1):
        # A spreadsheet adds quotation marks, and separators for its empty columns.
        term = re.sub(r'^"(.*)"$', r"\1", line.strip().rstrip(",;\t "))
        # Read as one phrase, a row of several terms would match nothing, and so pass everything.
        if len(term) > MOST_TERM_CHARS or re.search(r"[\t\0]|\w[,;]\w|[,;].*[,;]", term):
            raise InputError(f"{path}, line {number}: this is not one term. Put each on a line of its own, in UTF-8.")
        terms.add(_fold(term))
    if not (found := sorted(terms - {""})):
        raise InputError(f"The word list {path} is empty. Add one term a line.")
    return found


def _any_of(terms: list[str], depth: int = 3) -> str:
    """Sorted terms, grouped by their first letters, so that a long list takes little longer than a short one."""
    if not depth or len(terms) < 8:
        return f"(?:{'|'.join(map(re.escape, terms))})"
    groups = groupby(terms, key=lambda term: term[:1])
    return f"(?:{'|'.join(re.escape(first) + _any_of([t[1:] for t in own], depth - 1) for first, own in groups)})"


def _fold(text: str) -> str:
    visible = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
    return " ".join(visible.casefold().replace("’", "'").split())
