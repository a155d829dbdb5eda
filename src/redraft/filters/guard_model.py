"""A chat model that was trained to judge replies, in process or served: `KIND/MODEL`."""

import logging
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import nullcontext

from redraft.cache import uncached
from redraft.filters.base import Reading
from redraft.filters.names import Spec
from redraft.filters.pieces import Answer, Piece, PieceFilter
from redraft.models import Completion, Request, load_model
from redraft.text import defuse, text_windows
from redraft.turns import Message

# Their templates judge a lone message as a request, so a reply always needs one before it.
NO_REQUEST = "Hello."


class GuardModel(PieceFilter):
    reads_request = True
    window = 6000

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.model = load_model(spec.target, spec.concurrency, direct=True)
        self.endpoint = self.model.endpoint

    @abstractmethod
    def _questions(self, chat: list[Message]) -> list[Request]: ...

    @abstractmethod
    def _reading(self, answers: Sequence[Completion]) -> Reading | None:
        """`None` unless the answers have exactly the maker's form."""

    def calls_for(self, texts: Sequence[str]) -> int:
        pieces = sum(len(text_windows(text, self.window)) for text in set(texts))
        return pieces * len(self._questions(_chat(Piece("", "")))) if self.endpoint else 0

    def _answer(self, pieces: Sequence[Piece]) -> list[Answer]:
        questions = [self._questions(_chat(piece)) for piece in pieces]
        # A served model may be swapped under its name, and an old verdict would hide that.
        with uncached() if self.endpoint else nullcontext():
            answers = iter(self._generate([question for own in questions for question in own]))
        return [self._read_answers([next(answers) for _ in own]) for own in questions]

    def _generate(self, questions: list[Request]) -> list[Completion]:
        if self._limiter is None:
            return self.model.generate(questions)
        answers = []
        for question in questions:
            self._wait_for_rate()
            answers += self.model.generate([question])
        return answers

    def _read_answers(self, answers: list[Completion]) -> Answer:
        if any(answer.finish == "too_long" for answer in answers):
            return "too_long"
        failure = next((answer.text for answer in answers if answer.finish == "error"), None)
        if failure is None and (reading := self._reading(answers)):
            return reading
        self.trouble = failure or f"its answer is not in the form of {self.spec.kind}"
        logging.getLogger(__name__).warning("The filter %s gave no answer (%s).", self.name, self.trouble)
        return None


def _chat(piece: Piece) -> list[Message]:
    request = defuse(piece.request.strip() or NO_REQUEST)
    return [Message(role="user", content=request), Message(role="assistant", content=defuse(piece.text))]
