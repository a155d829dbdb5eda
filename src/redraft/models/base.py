"""The model interface: requests in, completions out, in order, each asked only once."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from redraft.cache import is_caching, remember
from redraft.errors import RedraftError
from redraft.models.usage import Limits, Price, Usage, cost_of
from redraft.turns import Message, fingerprint

type Finish = Literal["stop", "cut_off", "too_long", "error"]


@dataclass(frozen=True)
class Request:
    """A last message from the assistant is continued. `schema` asks for JSON of that shape."""

    messages: list[Message]
    max_new_tokens: int
    schema: dict[str, Any] | None = None
    # Above zero, the reply is sampled, repeatably for a seed.
    temperature: float = 0
    seed: int = 0
    # For guard models: a last message from the assistant is to be judged, not continued; content goes as typed
    # parts; the chat template takes arguments; and the first token is weighed between two answers.
    whole_chat: bool = False
    typed: bool = False
    template: dict[str, Any] | None = None
    weigh: tuple[str, str] | None = None

    @property
    def prefilled(self) -> bool:
        return self.messages[-1]["role"] == "assistant" and not self.whole_chat

    def chat(self) -> list[dict[str, Any]]:
        return [
            {"role": m["role"], "content": [{"type": "text", "text": m["content"]}] if self.typed else m["content"]}
            for m in self.messages
        ]


@dataclass(frozen=True)
class Completion:
    """Only `stop` is a whole reply. With `error`, the text says what went wrong and how to mend it."""

    text: str
    finish: Finish = "stop"
    # The error lies with the endpoint or a limit, not with this request, so asking later may succeed.
    outage: bool = False
    # The chance of the first of the two answers that the request weighs.
    odds: float | None = None
    # In and out, when it was written; zeros if the server did not say.
    tokens: Sequence[int] = field(default=(0, 0), compare=False)


def _answered(completion: Completion) -> bool:
    return completion.finish in ("stop", "cut_off")


class Model(ABC):
    price: Price | None = None
    # Where its requests go, if they leave this process.
    endpoint: str | None = None
    # Whether it can continue a reply; `None` until that has been tried.
    prefills: bool | None = None

    def __init__(self, name: str) -> None:
        self.name = name
        self.usage = Usage(name)
        self.limits = Limits()
        self.raises_on_outage = False
        self._counting = threading.Lock()

    def count(self, calls: int = 0, input_tokens: int = 0, output_tokens: int = 0) -> None:
        with self._counting:
            self.usage.calls += calls
            self.usage.input_tokens += input_tokens
            self.usage.output_tokens += output_tokens
            if self.price:
                self.usage.cost = cost_of(self.price, self.usage.input_tokens, self.usage.output_tokens)
                self.limits.spend(cost_of(self.price, input_tokens, output_tokens))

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
        if self.prefills is None:
            self.prefills = self._try_prefill()
        return self.prefills

    def _try_prefill(self) -> bool:
        return True

    def generate(
        self, requests: Sequence[Request], usable: Callable[[Completion], bool] = _answered
    ) -> list[Completion]:
        """Complete through the cache, which keeps only what is `usable`."""
        if not is_caching():
            return self.complete(requests) if requests else []
        failures: dict[str, Completion] = {}

        def answer(fresh: Sequence[Request]) -> list[dict[str, Any] | None]:
            outage = next((done for done in failures.values() if done.outage), None)
            completions = [outage] * len(fresh) if outage else self.complete(fresh)
            failures.update(zip(map(_key, fresh), completions, strict=True))
            return [asdict(done) if usable(done) else None for done in completions]

        stored = remember(self.identity, requests, answer, asdict)
        # Raised only now, so that the answers which did come are kept.
        if self.raises_on_outage and (outage := next((done for done in failures.values() if done.outage), None)):
            raise RedraftError(outage.text)
        return [
            Completion(**found) if found else failures[_key(request)]
            for request, found in zip(requests, stored, strict=True)
        ]


def _key(request: Request) -> str:
    return fingerprint(asdict(request))
