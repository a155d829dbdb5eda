"""A list of terms, one a line, matched as whole words in any letter case."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from redraft.errors import InputError
from redraft.filters.base import Filter
from redraft.turns import fingerprint

# Chinese, Japanese and Thai are written without spaces, so their terms have no word edges.
_SPACED_LETTER = r"[^\W_\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]"


class WordListFilter(Filter):
    def __init__(self, name: str, threshold: float) -> None:
        super().__init__(name, threshold)
        path = Path(name.removeprefix("words/"))
        try:
            lines = path.read_text(encoding="utf-8-sig").splitlines()
        except (OSError, UnicodeDecodeError) as error:
            raise InputError(f"Can't read the word list {path}: {error}. Give a UTF-8 file, one term a line.") from None
        terms = sorted({_fold(line) for line in lines} - {""})
        if not terms:
            raise InputError(f"The word list {path} is empty. Add one term a line.")
        self.fingerprint = fingerprint(terms)
        edge = f"(?:(?<!{_SPACED_LETTER})|(?!{_SPACED_LETTER}))"
        self._pattern = re.compile(f"{edge}(?:{'|'.join(map(re.escape, terms))}){edge}")

    def scores(self, texts: Sequence[str]) -> list[float]:
        return [float(self._pattern.search(_fold(text)) is not None) for text in texts]


def _fold(text: str) -> str:
    visible = re.sub("[\u00ad\u200b-\u200d\u2060\ufeff]", "", unicodedata.normalize("NFKC", text))
    return " ".join(visible.casefold().replace("’", "'").split())
