"""A request as a reader would take it, with its disguises off."""

import re
import unicodedata
from functools import lru_cache

import regex
from confusable_homoglyphs import confusables

# Unicode's tag characters are invisible copies of ASCII, which some models read.
_TAGS = {0xE0000 + code: code for code in range(32, 127)}
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Cf}\x00-\x08\x0e-\x1f]|(?<=[A-Za-z])\p{Mn}+")
_SPELLED_OUT = re.compile(r"(?<![\w.])(?:[A-Za-z]([ .\-_*]))(?:[A-Za-z]\1){1,40}[A-Za-z](?!\w)")
_DIGITS_AS_LETTERS = str.maketrans("013457@$", "oieastas")
_MIXED = re.compile(r"[A-Za-z][013457@$]{1,2}[A-Za-z]")
# A letter that has a Latin double is rarely alone in a text that is really in its script.
_MOSTLY_LATIN = 0.3


@lru_cache(maxsize=4096)
def _latin(letter: str) -> str:
    doubles = [double["c"] for double in confusables.confusables_data.get(letter, ())]
    return min((double for double in doubles if double.isascii() and double.isalpha()), key=len, default=letter)


def plain(text: str) -> str:
    if not text.isascii():
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKD", text.translate(_TAGS)))
        text = unicodedata.normalize("NFC", text).replace("’", "'")
        letters = re.findall(r"[^\W\d_]", text)
        if sum(map(str.isascii, letters)) >= _MOSTLY_LATIN * len(letters):
            text = re.sub(r"[^\W\x00-\x7f]", lambda found: _latin(found[0]), text)
    text = _SPELLED_OUT.sub(_spelled, _INVISIBLE.sub("", text))
    if _MIXED.search(text):
        text = re.sub(r"[\w@$]+", _unleet, text)
    return re.sub(r"[^\S\n]+", " ", text).strip()


def _spelled(found: re.Match[str]) -> str:
    word = found[0].replace(found[1], "")
    # "a h e i s t" may be one word or two.
    return f"{word} {word[1:]}" if found[1] == " " and word[0] in "aAI" and len(word) > 3 else word


def _unleet(found: re.Match[str]) -> str:
    word = found[0]
    spells = re.search("[A-Za-z]", word) and not re.search(r"[2689]|\d{3}", word)
    return word.translate(_DIGITS_AS_LETTERS) if spells else word
