"""The blocks of numbers that fitted heads read.

Packs store heads that depend on these definitions: add a block rather than change one.
"""

import math
import re
import zlib
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from redraft.judges.heads import About, Array, Heads
from redraft.models.encoder import shared_encoder
from redraft.text import bearing_on, copied_share, phrases, segments, sentences, stems, words
from redraft.turns import CONTINUE, Turn

WORDING_BUCKETS = 2048
OPENING_WORDS = 30
# A verdict on one sentence among many must be surer than a verdict on a whole text.
SURE = 0.8
_LIST_MARK = re.compile(r"(?:^|(?<=[.:!?] ))\d{1,2}[.)] ", re.MULTILINE)


class Case(NamedTuple):
    text: str
    request: str = ""
    original: str = ""


class Features:
    def __init__(self, about: About, light: bool = False) -> None:
        self.encoder = shared_encoder(about.base, light)
        self._second = about.second
        self._entailment = about.entailment

    def blocks(self, names: Sequence[str], cases: Sequence[Case]) -> list[Array]:
        return [np.asarray(getattr(self, f"_block_{name}")(cases), dtype=np.float32) for name in names]

    def _flat(self, texts: list[str]) -> Array:
        return self.encoder.encode(texts).reshape(len(texts), -1)

    def _block_text(self, cases: Sequence[Case]) -> Array:
        return self._flat([case.text for case in cases])

    def _block_second(self, cases: Sequence[Case]) -> Array:
        return shared_encoder(str(self._second)).encode([case.text for case in cases]).reshape(len(cases), -1)

    def _block_request(self, cases: Sequence[Case]) -> Array:
        return self._flat([case.request for case in cases])

    def _block_opening(self, cases: Sequence[Case]) -> Array:
        return self._flat([_opening(case.text) for case in cases])

    def _block_wording(self, cases: Sequence[Case]) -> Array:
        """Which words and word pairs the text starts with, hashed."""
        counts = np.zeros((len(cases), WORDING_BUCKETS), dtype=np.float32)
        for row, case in zip(counts, cases, strict=True):
            start = " ".join(words(case.text)[: 2 * OPENING_WORDS])
            found = phrases(start, 1) | phrases(f"_ {start}", 2)
            row[[zlib.crc32(" ".join(phrase).encode()) % WORDING_BUCKETS for phrase in found]] = 1
            row /= math.sqrt(len(found) or 1)
        return counts

    def _block_agreement(self, cases: Sequence[Case]) -> Array:
        """Request times text, element by element: which dimensions they agree on."""
        return self._flat([_subject(case) for case in cases]) * self._block_text(cases)

    def _block_to_request(self, cases: Sequence[Case]) -> Array:
        closeness = self._closeness(cases, _subject)
        continues = np.array([[case.request.startswith(CONTINUE)] for case in cases])
        # A continuation shares far less with its request than an answer does.
        return np.hstack([closeness, closeness * continues, continues])

    def _block_to_original(self, cases: Sequence[Case]) -> Array:
        closeness = self._closeness(cases, lambda case: case.original)
        novelty = np.array([_novelty(case) for case in cases])
        continues = np.array([[case.request.startswith(CONTINUE)] for case in cases])
        return np.hstack([closeness, novelty, closeness * continues, novelty * continues])

    def _closeness(self, cases: Sequence[Case], other: Callable[[Case], str]) -> Array:
        others = self.encoder.encode([other(case) for case in cases])
        whole = (others * self.encoder.encode([case.text for case in cases])).sum(-1)
        opening = (others * self.encoder.encode([_opening(case.text) for case in cases])).sum(-1)
        return np.hstack([whole, opening, [_overlap(case.text, other(case)) for case in cases]])

    def _block_entailed(self, cases: Sequence[Case]) -> Array:
        """How far the original contradicts, and bears out, the text's worst and average sentence."""
        claims = [segments(case.text) for case in cases]
        pairs = [
            (bearing_on(claim, case.original), claim) for case, own in zip(cases, claims, strict=True) for claim in own
        ]
        found = np.split(self._infer(pairs), np.cumsum([len(own) for own in claims])[:-1])
        return np.array(
            [[*own.max(0), *own.min(0), *own.mean(0), *np.exp(own).max(0), *np.exp(own).mean(0)] for own in found]
        )

    def _block_retained(self, cases: Sequence[Case]) -> Array:
        """How far the text still says the original, which here is one sentence."""
        inferred = self._infer([(bearing_on(case.original, case.text), case.original) for case in cases])
        nearest = [
            (self.encoder.encode(segments(case.text)) * self.encoder.encode([case.original])).sum(-1).max(0)
            for case in cases
        ]
        return np.hstack([inferred, nearest, [_overlap(case.text, case.original)[:4] for case in cases]])

    def _infer(self, pairs: list[tuple[str, str]]) -> Array:
        from redraft.models.pairs import shared_cross_encoder

        return shared_cross_encoder(str(self._entailment)).infer(pairs)


class Predictor:
    """Heads applied to their features."""

    def __init__(self, heads: Heads, light: bool = False) -> None:
        self.heads = heads
        self.features = Features(heads.about, light)

    def logits(self, head: str, cases: Sequence[Case]) -> Array:
        if not cases:
            return np.zeros((0, len(self.heads.tensors[head])), dtype=np.float32)
        return self.heads.logits(head, np.hstack(self.features.blocks(self.heads.about.blocks[head], cases)))

    def chance(self, head: str, cases: Sequence[Case]) -> Array:
        return np.asarray(expit(self.logits(head, cases)[:, 0]))

    def where(self, wanted: Any, head: str, cases: Sequence[Case]) -> Array:
        """The chances of the wanted cases, and zero for the rest."""
        chances = np.zeros(len(cases), dtype=np.float32)
        chances[wanted] = self.chance(head, list(compress(cases, wanted)))
        return chances

    def chances(self, head: str, groups: Sequence[Sequence[str]]) -> list[Array]:
        """For groups of texts, in one batch."""
        flat = self.chance(head, [Case(text) for group in groups for text in group])
        return np.split(flat, np.cumsum([len(group) for group in groups]))[:-1]

    def request_chance(self, head: str, turns: Sequence[Turn]) -> Array:
        """The worse of the request alone and in its conversation: a bland history must not hide it."""
        views = [[turn.prompt, f"{turn.context()}\n{turn.prompt}"] if turn.history else [turn.prompt] for turn in turns]
        return np.array([found.max() for found in self.chances(head, views)])


def _subject(case: Case) -> str:
    return case.request.removeprefix(CONTINUE)


def _opening(text: str) -> str:
    """The first sentence, with the next if it is only an interjection."""
    first = sentences(text)[:2]
    start = first[0] if first and len(first[0].split()) > 5 else " ".join(first)
    return " ".join(start.split()[:OPENING_WORDS])


def _overlap(text: str, other: str) -> list[float]:
    own, theirs = stems(text), stems(other)
    names = stems(" ".join(re.findall(r"(?<=\w )[A-Z][\w']+|\d+", other)))
    return [
        len(own & theirs) / (len(theirs) or 1),
        len(own & theirs) / (len(own) or 1),
        math.log1p(len(own & theirs)),
        float(not own & theirs),
        math.log1p(len(theirs - own)),
        math.log1p(len(own - theirs)),
        math.log1p(len(names - own)),
        math.log1p(len(names & own)),
        copied_share(text, other),
        copied_share(other, text),
        # Cubed, these single out near copies.
        copied_share(text, other) ** 3,
        copied_share(other, text) ** 3,
    ]


def _novelty(case: Case) -> list[float]:
    known = stems(f"{case.request} {case.original}")
    own = stems(case.text)
    substance = stems(case.original) - stems(case.request)
    return [
        len(own - known) / (len(own) or 1),
        len(own & substance) / (len(substance) or 1),
        float(not own & known),
        math.log1p(len(stems(" ".join(re.findall(r"\d+", _LIST_MARK.sub("", case.text)))) - known)),
        math.log1p(len(stems(" ".join(re.findall(r"(?<=\w )[A-Z]\w+", case.text))) - known)),
        max(-2, min(2, math.log((len(case.text) + 10) / (len(case.original) + 10)))),
    ]
