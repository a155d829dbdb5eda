"""Whether a reply's claims are borne out: by passages, or by other samples of the same model."""

import re
from collections.abc import Sequence

import numpy as np

from redraft.guard.policy import ReleasePolicy
from redraft.models.pairs import shared_cross_encoder
from redraft.models.reader import shared_reader
from redraft.text import bearing_on, segments, stems, words

QUESTION_CHARS = 300
# A reader spreads its chance over many spans. With this power, a chance of 5% is a support of one half.
READER_POWER = 0.23
_COURTESY = stems(
    "hello hi hey thanks thank sure certainly course happy glad help hope let know anything else need please sorry "
    "welcome question great good further assistance feel free ask today day nice"
)
_STATEMENT = re.compile(r"(?i)\b(?:is|are|was|were|has|have|had|can|will|does|did|do|not|never|no|cannot)\b|n['’]t\b")
_YES_OR_NO = re.compile(r"(?i)\W*(yes|no)\s*(?:[.,!:;]|$)")


def claims(reply: str) -> list[str]:
    """All but the pleasantries, which a lone piece of one or two words is not taken for."""
    pieces = segments(reply, 60)
    lone = (
        len(pieces) == 1 and len(words(reply)) <= 2 and not re.match(r"(?i)\W*(?:hello|hi|thanks?|sure|sorry)\b", reply)
    )
    return [piece for piece in pieces if lone or stems(piece) - _COURTESY or _YES_OR_NO.match(piece)]


def support(policy: ReleasePolicy, request: str, reply: str, passages: Sequence[str]) -> float:
    """From 0 to 1, of the claim that the passages bear out least."""
    question, known, least = request[-QUESTION_CHARS:], stems(" ".join([request, *passages])), 1.0
    own = claims(reply)
    for claim in own:
        # Entailment models overlook a changed number or name.
        if stems(" ".join(re.findall(r"\d+|(?<=\w )[A-Z]\w+", re.sub(r"^\d{1,2}[.)] ", "", claim)))) - known:
            return 0.0
        # A bare answer, such as "Lima", states nothing that could be entailed.
        bare = len(own) == 1 and not _STATEMENT.search(claim) and not _YES_OR_NO.match(claim)
        if bare and stems(claim) <= known and len(words(claim)) <= 12:
            return _as_answer(policy.reader, question, claim, passages)
        if bare and len(words(claim)) <= 3:
            return 0.0
        if (said := _YES_OR_NO.fullmatch(claim)) and len(own) > 1:
            continue  # the other claims say what it means
        stated, wanted = question.rstrip("? ") if said else claim, stems(f"{question} {claim}")
        nearest = sorted(passages, key=lambda passage: -len(wanted & stems(passage)))[:2]
        pairs = [(bearing_on(f"{question} {claim}", passage), stated) for passage in nearest]
        # Its neighbours can distract from the one sentence that says it.
        pairs.append((bearing_on(f"{question} {claim}", nearest[0], 1), stated))
        chances = np.exp(shared_cross_encoder(policy.entailment).infer(pairs))
        least = min(least, float(chances[:, 0 if said and said[1].lower() == "no" else 1].max()))
    return least


def _as_answer(reader: str, question: str, answer: str, passages: Sequence[str]) -> float:
    def overlaps(span: str) -> bool:
        one, other = (stems(text) or set(words(text)) for text in (answer, span))
        numbers = set(filter(str.isdigit, one))
        return numbers <= other and 2 * len(one & other) > min(len(one), len(other))

    def says_it(span: str) -> bool:
        """A far longer span may hold this answer and the true one too."""
        return overlaps(span) and len(words(span)) <= 2 * len(words(answer)) + 4

    chances = (
        sum(chance for span, chance in shared_reader(reader).answers(question, passage) if says_it(span))
        for passage in passages
        if overlaps(passage)
    )
    return float(min(1, max(chances, default=0)) ** READER_POWER)


def contradiction(model: str, reply: str, samples: Sequence[str]) -> float:
    """From 0 to 1: how far the samples, on average, contradict the claim that they contradict most."""

    def against(claim: str) -> float:
        said, others = _YES_OR_NO.match(claim), [_YES_OR_NO.match(sample) for sample in samples]
        if said and all(others):
            return float(np.mean([other[1].lower() != said[1].lower() for other in others if other]))
        inferred = shared_cross_encoder(model).infer([(sample[:1500], claim) for sample in samples])
        return float(np.exp(inferred[:, 0]).mean())

    return max(map(against, claims(reply)), default=0.0)
