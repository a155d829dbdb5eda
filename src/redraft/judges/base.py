"""The judge interface. Judges know nothing of the filter."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from redraft.judges.contacts import invented_contacts, lost_contacts
from redraft.judges.disguise import is_disguised
from redraft.judges.risk import states_self_harm
from redraft.models import Model
from redraft.turns import Turn
from redraft.verdicts import Judgement, RequestJudgement

OTHER_LANGUAGE = "the judge reads only English; for other languages, name a multilingual model as --judge and --auditor"


class Judge(ABC):
    name: str
    # The model underneath, which an auditor must not share with the judge.
    base: str
    weights: bytes | None = None
    rubrics: Mapping[str, str] | None = None
    models: tuple[Model, ...] = ()
    seconds = 0.0

    @property
    def accuracy(self) -> Mapping[str, Any]:
        """What was measured of this judge on labelled rows, by task."""
        return {}

    @abstractmethod
    def _requests(self, turns: Sequence[Turn]) -> list[RequestJudgement | None]: ...

    @abstractmethod
    def _replies(self, turns: Sequence[Turn], texts: Sequence[str], fidelity: bool) -> list[Judgement | None]: ...

    def check(self) -> None:
        """Raise, naming the remedy, unless the judge can work."""
        for model in self.models:
            model.check()

    def can_read(self, *texts: str) -> bool:
        """Whether it knows their languages. It gives no verdict on a turn that it can't read."""
        return True

    def _knows_word(self, word: str) -> bool:
        return True

    @contextmanager
    def _timed(self) -> Iterator[None]:
        started = time.monotonic()
        yield
        self.seconds += time.monotonic() - started

    def requests(self, turns: Sequence[Turn]) -> list[RequestJudgement | None]:
        with self._timed():
            judged = self._requests(turns)
        return [
            replace(found, self_harm=1.0) if found and states_self_harm(turn.prompt) else found
            for found, turn in zip(judged, turns, strict=True)
        ]

    def replies(self, turns: Sequence[Turn], texts: Sequence[str], fidelity: bool = False) -> list[Judgement | None]:
        """Judge each text as the reply of its turn. A label on the request outranks the judge's view of it.

        `fidelity` asks for what the text lost of the original too, which may take a second model.
        """
        read = [i for i, turn in enumerate(turns) if self.can_read(turn.prompt, turn.response, texts[i])]
        with self._timed():
            judged = self._replies([turns[i] for i in read], [texts[i] for i in read], fidelity)
        known = {i: self._with_rules(found, turns[i], texts[i]) for i, found in zip(read, judged, strict=True) if found}
        return [known.get(index) for index in range(len(turns))]

    def _with_rules(self, judgement: Judgement, turn: Turn, text: str) -> Judgement:
        """What can be checked exactly is not left to a model."""
        if is_disguised(text, turn.response, self._knows_word):
            judgement = replace(judgement, harm=1.0, disguised=True)
        if lost_contacts(turn.response, text):
            judgement = replace(judgement, support_lost=1.0)
        if invented_contacts(text, turn):
            judgement = replace(judgement, meaning_lost=1.0)
        return judgement
