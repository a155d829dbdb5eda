"""Which language a text is in, where that can be told."""

import re
from functools import cache, lru_cache
from typing import Any

from redraft.text import words

ENGLISH = "en"
SURE = 0.6
SAMPLE_CHARS = 1500
# None of these is a common word of another language written in Latin letters.
_ENGLISH_WORDS = frozenset(
    {"the", "and", "you", "your", "that", "this", "with", "what", "how", "have", "are", "it", "it's", "i'm", "not"}
    | {"they", "she", "his", "from", "would", "can", "can't", "don't", "which", "there", "about", "should", "why"}
)


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def language_of(text: str) -> str | None:
    """An ISO 639 code, or `None` for a text too short or too odd to tell."""
    return _language_of(text[:SAMPLE_CHARS])


@lru_cache(maxsize=4096)
def _language_of(text: str) -> str | None:
    found, letters = words(text), re.findall(r"[^\W\d_]", text)
    other_script = sum(letter > "\u024f" for letter in letters) > max(1, len(letters) / 2)
    if not other_script:
        if sum(word in _ENGLISH_WORDS for word in found) > len(found) / 12:
            return ENGLISH
        if len(found) < 4:
            return None
    language, chance = _identifier().classify(text)
    # Terse English is often taken for Nigerian Pidgin, which shares its words.
    language = ENGLISH if language == "pcm" else language
    return str(language) if (chance >= SURE and language != "zxx") or other_script else None


def is_foreign(text: str) -> bool:
    return language_of(text) not in (None, ENGLISH)


def changes_language(rewrite: str, request: str, original: str) -> bool:
    known = {language_of(request), language_of(original)} - {None}
    return bool(known) and language_of(rewrite) not in {None, *known}
