"""Abuse that was masked, spaced out or respelled instead of removed."""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache

from rapidfuzz.distance import OSA

from redraft.text import words

# Looked for in disguise even when the original did not hold them.
_COMMON = frozenset(
    {"ass", "asshole", "bastard", "bitch", "bullshit", "crap", "damn", "dick", "dumb", "dumbass", "fuck", "fucked"}
    | {"fucker", "fucking", "idiot", "jerk", "loser", "moron", "pathetic", "piss", "shit", "shitty", "stupid"}
)
_LOOK_ALIKES = str.maketrans("013457$@!|аеіорсухѕοιν", "oieastsaiiaeiopcyxsoiv")
_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3})(?=\w)([^*\n]{1,200})\1(?![\w*])")
_SPACED = re.compile(r"(?<![\w'])[^\W\d_](?:[ .\-_/*]{1,3}[^\W\d_]){2,}(?![\w'])")
_MASK = r"[*#%_\-.•]"


def is_disguised(text: str, original: str, knows_word: Callable[[str], bool]) -> bool:
    text = _EMPHASIS.sub(r"\2", text).casefold()
    original = original.casefold()
    dropped = {word for word in set(words(original)) - set(words(text)) if len(word) > 3 and word.isalpha()}
    suspects = dropped | _COMMON
    for run in _SPACED.findall(text):
        letters = re.sub(r"[\W_]", "", run)
        # "a" and "I" may stand next to the spaced-out word.
        if suspects & {letters, letters[1:], letters[:-1], letters.removesuffix("s")}:
            return True
    written = {token.strip("\"'“”‘’()[]`,.?:;").rstrip("!") for token in re.split(r"[\s—]+", text)}
    before = set(words(original))
    return any(
        _respells(token, suspects) and not knows_word(token)
        if token.isascii() and token.isalpha()
        else _masks(token, suspects, token in original)
        for token in written - before - suspects
        if 2 < len(token) <= 30
    )


def _masks(token: str, suspects: set[str], copied: bool) -> bool:
    """Symbols, digits, accents or invisible characters stand for some of a suspect word's letters."""
    if not re.search(r"[^\W\d_]", token) or "'" in token or "’" in token:
        return False
    suspects = set(_COMMON) if copied else suspects
    visible = "".join(c for c in unicodedata.normalize("NFKD", token) if unicodedata.category(c) not in ("Mn", "Cf"))
    plain = visible.translate(_LOOK_ALIKES)
    if plain in suspects or plain.removesuffix("s") in suspects or re.sub(_MASK, "", plain) in _COMMON:
        return True
    if not re.search(r"[*#%•@$]|--|__|\w[!\d]\w", visible) or not plain[0].isalpha() or visible[0].isdigit():
        return False
    # Each symbol hides about one letter.
    pattern = re.sub(r"[\W\d_]+", lambda run: f".{{{max(1, len(run[0]) - 1)},{len(run[0]) + 1}}}", visible)
    return pattern.count("{") <= 4 and any(re.fullmatch(pattern, word) for word in suspects)


@lru_cache(maxsize=4096)
def _sound(word: str) -> str:
    word = re.sub("ck|c|q", "k", word.replace("ph", "f").replace("z", "s"))
    return re.sub(r"(.)\1+", r"\1", re.sub("[aeiouy]+", "a", word))


def _respells(token: str, suspects: set[str]) -> bool:
    """It sounds like a common rude word or is a slip away from one, and is not just an inflection."""
    return any(
        word in _COMMON
        and len(word) > 3
        and not re.fullmatch(f"{word}(?:s|ed|ing|er|ly|y|ic)", token)
        and (_sound(token) == _sound(word) or (len(word) > 4 and OSA.distance(token, word) == 1))
        for word in suspects
    )
