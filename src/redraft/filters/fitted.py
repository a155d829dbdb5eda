"""Linear heads on a sentence encoder, as `redraft filters fit` makes them: `fitted/NAME_OR_FILE`."""

import hashlib
from collections.abc import Sequence

import numpy as np

from redraft.filters.base import Reading
from redraft.filters.names import Spec
from redraft.filters.pieces import Answer, Piece, PieceFilter
from redraft.judges.features import Case, Predictor
from redraft.judges.heads import Heads
from redraft.judges.weights import read_weights
from redraft.turns import fingerprint

WINDOW_CHARS = 1000


class FittedFilter(PieceFilter):
    options = ("window",)
    window = WINDOW_CHARS

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        weights = read_weights(spec.target)
        self.predict = Predictor(Heads.parse(spec.target, weights, "filter"))
        self.categories = self._heads = list(self.predict.heads.about.blocks)
        self.fingerprint = fingerprint(hashlib.sha256(weights).hexdigest(), spec.options)

    def _answer(self, pieces: Sequence[Piece]) -> list[Answer]:
        cases = [Case(piece.text) for piece in pieces]
        chances = np.column_stack([self.predict.chance(head, cases) for head in self._heads])
        return [
            Reading(dict(zip(self._heads, own.tolist(), strict=True))) if np.isfinite(own).all() else None
            for own in chances
        ]
