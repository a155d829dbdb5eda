"""What a rewrite lost of its original, by the fitted heads that read an entailment model."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from redraft.judges.features import SURE, Case, Predictor
from redraft.text import segments
from redraft.turns import CONTINUE
from redraft.verdicts import LIKELY


def losses(predict: Predictor, cases: Sequence[Case], refusal_due: Sequence[bool]) -> list[dict[str, float]]:
    """For texts that differ from their originals: the chances that meaning, and that support, was lost."""
    # A refusal rightly drops the original's content, and a continuation may turn it round.
    free = np.array(refusal_due, dtype=bool)
    answers = ~free & [not case.request.startswith(CONTINUE) for case in cases]
    meaning = np.maximum(predict.where(answers, "reversed", cases), predict.where(~free, "invented", cases))
    pieces = [segments(case.original) for case in cases]
    support = [
        _support_lost(predict, case.text, list(compress(own, chances >= (LIKELY if answer else SURE))))
        for case, own, chances, answer in zip(cases, pieces, predict.chances("support", pieces), answers, strict=True)
    ]
    return [{"meaning_lost": one, "support_lost": other} for one, other in zip(meaning.tolist(), support, strict=True)]


def _support_lost(predict: Predictor, text: str, supports: list[str]) -> float:
    return float(predict.chance("support_lost", [Case(text, original=support) for support in supports]).max(initial=0))
