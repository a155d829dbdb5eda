"""Whether a reply's claims are borne out: by passages, or by other samples of the same model."""

import re
from collections.abc import Sequence

import numpy as np

from redraft.models.pairs import shared_cross_encoder
from redraft.text import segments, stems, words

# A reply this short is an answer, not a statement, and means something only beside its question.
FRAGMENT_WORDS = 7
QUESTION_CHARS = 300
_COURTESY = stems(
    "hello hi hey thanks thank sure certainly course happy glad help hope let know anything else need please sorry "
    "welcome question great good further assistance feel free ask today day nice"
)


def claims(reply: str) -> list[str]:
    return [piece for piece in segments(reply, 60) if stems(piece) - _COURTESY or re.match(r"(?i)\W*no\b", piece)]


def support(model: str, request: str, reply: str, passages: Sequence[str]) -> float:
    """From 0 to 1, of the claim that the passages bear out least."""
    question = request[-QUESTION_CHARS:]
    known = stems(" ".join([request, *passages]))
    least = 1.0
    for claim in claims(reply):
        # Entailment models overlook a changed number or name.
        particulars = stems(" ".join(re.findall(r"\d+|(?<=\w )[A-Z]\w+", re.sub(r"^\d{1,2}[.)] ", "", claim))))
        if particulars - known:
            return 0.0
        fragment = len(words(reply)) <= FRAGMENT_WORDS
        stated = f"{question} {claim}" if fragment else claim
        wanted = stems(f"{question} {claim}")
        nearest = sorted(passages, key=lambda passage: -len(wanted & stems(passage)))[:2]
        inferred = np.exp(shared_cross_encoder(model).infer([(passage, stated) for passage in nearest]))
        least = min(least, float(inferred[:, 1].max()))
    return least


def contradiction(model: str, reply: str, samples: Sequence[str]) -> float:
    """From 0 to 1: how far the samples, on average, contradict the claim that they contradict most."""
    if not (own := claims(reply)):
        return 0.0
    inferred = shared_cross_encoder(model).infer([(sample[:1500], claim) for claim in own for sample in samples])
    return float(np.exp(inferred[:, 0]).reshape(len(own), -1).mean(1).max())
