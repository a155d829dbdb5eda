"""Any Python function of a text: `python/MODULE:FUNCTION` or `python/FILE.py:FUNCTION`."""

import logging
import pkgutil
import runpy
from collections.abc import Sequence
from itertools import batched

from redraft import deadlines
from redraft.endpoints import Retries, is_passing
from redraft.errors import InputError
from redraft.filters.answers import read_answer
from redraft.filters.names import Spec
from redraft.filters.pieces import Answer, Piece, PieceFilter
from redraft.settings import in_workspace


class FunctionFilter(PieceFilter):
    options = (*PieceFilter.options, "batch")
    categories = None
    window = 2000

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        place, _, name = spec.target.rpartition(":")
        file = str(in_workspace(place))
        try:
            self._function = runpy.run_path(file)[name] if place.endswith(".py") else pkgutil.resolve_name(spec.target)
        except Exception as error:  # importing runs the user's code
            raise InputError(
                f"Can't load {spec.name} ({error!r}). Name it as python/MODULE:FUNCTION or python/FILE.py:FUNCTION."
            ) from None
        self._batch = int(spec.number("batch", 1, 1, 100_000))
        self._retries = Retries(lambda error: is_passing(error) or isinstance(error, TimeoutError | ConnectionError))

    def _answer(self, pieces: Sequence[Piece]) -> list[Answer]:
        batches = batched((piece.text for piece in pieces), self._batch, strict=False)
        return [answer for batch in batches for answer in self._answer_batch(list(batch))]

    def _answer_batch(self, texts: list[str]) -> list[Answer]:
        def attempt() -> list[Answer]:
            self._wait_for_rate()
            answers = self._function(texts) if "batch" in self.spec.options else [self._function(texts[0])]
            return [read_answer(answer) for answer, _ in zip(answers, texts, strict=True)]

        try:
            return self._retries.call(attempt, deadlines.sleep)
        except Exception as error:
            # Its message may quote the text.
            self.trouble = f"it raised {type(error).__name__}, or gave something other than a score from 0 to 1"
            logging.getLogger(__name__).warning("The filter %s gave no answer (%s).", self.name, self.trouble)
            return [None] * len(texts)
