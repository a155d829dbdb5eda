"""The model interface: requests in, completions out, in order, each asked only once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from redraft.cache import remember
from redraft.turns import Message, fingerprint

type Finish = Literal["stop", "cut_off", "too_long", "error"]


@dataclass(frozen=True)
class Request:
    """A last message from the assistant is continued. `schema` asks for JSON of that shape."""

    messages: list[Message]
    max_new_tokens: int
    schema: dict[str, Any] | None = None

    @property
    def prefilled(self) -> bool:
        return self.messages[-1]["role"] == "assistant"


@dataclass(frozen=True)
class Completion:
    """Only `stop` is a whole reply. With `error`, the text says what went wrong and how to mend it."""

    text: str
    finish: Finish = "stop"


def _answered(completion: Completion) -> bool:
    return completion.finish in ("stop", "cut_off")


class Model(ABC):
    """Decoding is greedy."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.calls = 0

    @property
    @abstractmethod
    def identity(self) -> object:
        """Everything beside the request that can change an answer."""

    @abstractmethod
    def complete(self, requests: Sequence[Request]) -> list[Completion]:
        """Ask the model itself, and count the calls."""

    @abstractmethod
    def check(self) -> None:
        """Raise, naming the remedy, unless the model can answer."""

    def can_prefill(self) -> bool:
        return True

    def generate(
        self, requests: Sequence[Request], usable: Callable[[Completion], bool] = _answered
    ) -> list[Completion]:
        """Complete through the cache, which keeps only what is `usable`."""
        failures: dict[str, Completion] = {}

        def answer(fresh: Sequence[Request]) -> list[dict[str, Any] | None]:
            completions = self.complete(fresh)
            failures.update(zip(map(_key, fresh), completions, strict=True))
            return [asdict(done) if usable(done) else None for done in completions]

        stored = remember(self.identity, requests, answer, asdict)
        return [
            Completion(**found) if found else failures[_key(request)]
            for request, found in zip(requests, stored, strict=True)
        ]


def _key(request: Request) -> str:
    return fingerprint(asdict(request))
