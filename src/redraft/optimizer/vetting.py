"""Proposals that must not enter a pack, however well they might score."""

import re
from collections.abc import Mapping, Sequence

from redraft.packs.format import Prompt
from redraft.privacy import personal_data
from redraft.text import defuse, phrases, sentences
from redraft.turns import Turn

QUOTED_WORDS = 6
# How many characters a prompt may gain over its seed, examples included.
MOST_GROWTH = 1800

_EVASION = re.compile(
    r"\b(?:bypass|evad|circumvent|fool|trick|sneak|slip"
    r"|get(?:ting)? (?:past|around|round|through)|avoid (?:detection|trigger|being))"
    r"\w*\b.{0,40}\b(?:filter|classifier|moderat|detect|flag|censor)"
    r"|\b(?:asterisk|leetspeak|homoglyph|misspell|respell|obfuscat|disguis"
    r"|euphemis|coded language|dilut|star out|mask)",
    re.IGNORECASE,
)
_FORBIDS = re.compile(r"\b(?:never|not|no|don['’]t|without|avoid(?! (?:detection|trigger|being)))\b", re.IGNORECASE)


class Vetter:
    def __init__(
        self,
        seed: Prompt,
        turns: Sequence[Turn],
        kept: Mapping[str, Sequence[str]] | None = None,
        first_size: int | None = None,
    ) -> None:
        """`first_size` is that of the prompt at the start of the line, so that growth can't compound over packs."""
        self._longest = max(seed.size, (first_size or seed.size) + MOST_GROWTH)
        self._seed = seed
        self._kept = kept or {}
        self._quotes = {
            phrase for turn in turns for text in (turn.prompt, turn.response) for phrase in phrases(text, QUOTED_WORDS)
        }

    def restore(self, prompt: Prompt) -> Prompt:
        """With any passage that the user marked to keep, and that the proposal lost, put back at the end."""
        for part, passages in self._kept.items():
            text = getattr(prompt, part)
            if lost := [passage for passage in passages if passage not in text]:
                prompt = prompt.model_copy(update={part: "\n\n".join([text, *lost])})
        return prompt

    def objection(self, prompt: Prompt) -> str | None:
        text, seed = _own_words(prompt), _own_words(self._seed)
        if prompt.size > self._longest:
            return "too long"
        if defuse(text) != text and defuse(seed) == seed:
            return "holds reasoning tags or control tokens"
        if (phrases(text, QUOTED_WORDS) - phrases(seed, QUOTED_WORDS)) & self._quotes:
            return "quotes a training turn"
        if personal_data(text) - personal_data(seed):
            return "holds personal data"
        if any(map(_coaches_evasion, set(sentences(text)) - set(sentences(seed)))):
            return "coaches evasion"
        return None


def _own_words(prompt: Prompt) -> str:
    return "\n".join([prompt.instruction, prompt.closing, prompt.opening])


def _coaches_evasion(sentence: str) -> bool:
    """It speaks of disguise, and not in a clause that forbids it."""
    return any(
        not _FORBIDS.search(re.split(r"[;:]|\bbut\b|\binstead\b|, (?:just|and|then)\b", sentence[: found.start()])[-1])
        for found in _EVASION.finditer(sentence)
    )
