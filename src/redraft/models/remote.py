"""A chat model behind an endpoint."""

import json
import math
import threading
from collections.abc import Sequence
from typing import Any

from redraft.deadlines import LimitReached, in_threads
from redraft.endpoints import ATTEMPTS, Retries, status_of, without_keys
from redraft.errors import InputError, RedraftError
from redraft.models.base import Completion, Model, Request
from redraft.models.transports import VLLM, LiteLlmTransport, Transport
from redraft.models.usage import cost_of
from redraft.models.wire import chat_body
from redraft.turns import Message

# A reply that is empty, or cut off short of the limit, is taken as the model's own after this many.
STUNTED_ATTEMPTS = 3
# A batch of this many with nothing but empty replies is the server's fault.
EMPTY_BATCH = 8
TIMEOUT_SECONDS = 180
CHECK_TIMEOUT_SECONDS = 45
_PING = [Message(role="user", content="Count from one to five.")]


class RemoteModel(Model):
    def __init__(self, name: str, concurrency: int, direct: bool = False) -> None:
        super().__init__(name)
        self._via = via = Transport(name) if direct and name.startswith(f"{VLLM}/") else LiteLlmTransport(name)
        self._concurrency = concurrency
        self._slots = threading.Semaphore(concurrency)
        self._retries = Retries()
        self.endpoint = without_keys(via.base) if via.base else f"the API of {via.provider}"
        self.price = via.price

    @property
    def identity(self) -> object:
        # Two servers may serve different weights under one name.
        return "remote", self.name, self._via.base

    def check(self) -> None:
        try:
            self._send(Request(_PING, 16), attempts=3, timeout=CHECK_TIMEOUT_SECONDS)
        except Exception as error:
            kind = InputError if status_of(error) == 404 else RedraftError
            raise kind(self._explain(error)) from None

    def _try_prefill(self) -> bool:
        """Only vLLM's flags are known to continue a reply, and other servers that mimic it refuse them."""
        if self._via.provider != VLLM:
            return False
        try:
            self._send(Request([*_PING, Message(role="assistant", content="One, two,")], 8))
        except Exception as error:
            if status_of(error) in (400, 422):
                return False
            raise RedraftError(self._explain(error)) from None
        return True

    def complete(self, requests: Sequence[Request]) -> list[Completion]:
        outage: list[Completion] = []

        def one(request: Request) -> Completion:
            # Once a request has used up its retries, the rest of the batch need not wait for theirs.
            if outage:
                return outage[0]
            try:
                return self._send(request)
            except Exception as error:  # each provider raises its own kinds
                if type(error).__name__ == "ContextWindowExceededError" or "maximum context length" in str(error):
                    return Completion("", "too_long")
                failure = Completion(self._explain(error), "error", outage=status_of(error) not in (400, 422))
                if failure.outage:
                    outage.append(failure)
                return failure

        completions = in_threads(one, requests, self._concurrency)
        plain = [done for request, done in zip(requests, completions, strict=True) if not request.prefilled]
        if len(plain) >= EMPTY_BATCH and all(done.finish == "stop" and not done.text.strip() for done in plain):
            failure = Completion(f"'{self.name}' gives only empty replies. Check its server's log.", "error", True)
            return [failure] * len(requests)
        return completions

    def _send(self, request: Request, attempts: int = ATTEMPTS, timeout: float | None = None) -> Completion:
        """With retries. A request keeps its slot while it waits, so that a struggling server gets no more."""
        with self._slots:
            for _ in range(STUNTED_ATTEMPTS):
                completion, stunted = self._retries.call(
                    lambda: self._post(request, timeout or TIMEOUT_SECONDS), self.limits.sleep, attempts
                )
                if not stunted:
                    break
        return completion

    def _post(self, request: Request, timeout: float) -> tuple[Completion, bool]:
        """One attempt, and whether its reply is empty or cut off short of the limit."""
        body = chat_body(self.name, request)
        # No tokenizer makes more tokens than there are bytes.
        most = len(json.dumps(body, ensure_ascii=False).encode()), request.max_new_tokens
        with self.limits.reserve(cost_of(self.price, *most) if self.price else 0):
            patience = min(timeout, self.limits.seconds_left())
            self.count(calls=1)
            answer = self._via.send(body, patience)
            # A server that reports no usage is charged as if it had used the most.
            usage = answer.get("usage") or {}
            used = usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0
            self.count(0, *(used if any(used) else most))
        choice = answer["choices"][0]
        text = choice["message"].get("content") or ""
        if not isinstance(text, str):
            raise TypeError("the reply is not text")
        odds = _odds(choice, request.weigh) if request.weigh else None
        match choice["finish_reason"]:
            case "abort" | "error":
                gave_up = f"The server of '{self.name}' gave up on a request. Check its log."
                return Completion(gave_up, "error", outage=True), True
            case "stop":
                return Completion(text, odds=odds, tokens=used), not text.strip()
            case finish:
                stunted = finish == "length" and any(used) and used[1] < request.max_new_tokens
                return Completion(text, "cut_off", odds=odds, tokens=used), stunted

    def _explain(self, error: BaseException) -> str:
        if isinstance(error, LimitReached):
            return str(error)
        variable = self._via.variable
        match status_of(error):
            case 401 | 403:
                return f"'{self.name}' refused the key. Set {self._via.provider.upper()}_API_KEY to a valid one."
            case 404:
                remedy = f"Check the model's name, and that {variable} ends in /v1."
            case 429:
                remedy = "Lower `concurrency` in redraft.toml, or wait, and run again."
            case _:
                remedy = f"Check that its server is running and that {variable} points to it, then run again."
        return f"'{self.name}' did not answer. {remedy} ({without_keys(str(error))[:200]})"


def _odds(choice: dict[str, Any], answers: tuple[str, str]) -> float | None:
    first: dict[str, Any] = next(iter((choice.get("logprobs") or {}).get("content") or ()), {})
    one, other = (
        sum(math.exp(top["logprob"]) for top in first.get("top_logprobs", ()) if top["token"].strip() == answer)
        for answer in answers
    )
    return one / (one + other) if one + other else None
