"""A chat model behind any endpoint that LiteLLM can reach."""

import json
import os
import re
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

# Otherwise importing LiteLLM fetches a price list, and loads any `.env` that it finds.
os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
os.environ.setdefault("LITELLM_MODE", "PRODUCTION")

import litellm
from litellm import exceptions
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt, wait_random_exponential

from redraft.errors import InputError, RedraftError
from redraft.models.base import Completion, Model, Request
from redraft.models.usage import LimitReached, cost_of
from redraft.turns import Message

litellm.suppress_debug_info = True

ATTEMPTS = 5
# A reply that is empty, or cut off short of the limit, is taken as the model's own after this many.
STUNTED_ATTEMPTS = 3
# A batch of this many with nothing but empty replies is the server's fault.
EMPTY_BATCH = 8
TIMEOUT_SECONDS = 180
CHECK_TIMEOUT_SECONDS = 45
LONGEST_WAIT_SECONDS = 60
_BACK_OFF = wait_random_exponential(multiplier=0.5, max=8)
_PING = [Message(role="user", content="Count from one to five.")]


class RemoteModel(Model):
    def __init__(self, name: str, concurrency: int) -> None:
        super().__init__(name)
        try:
            _, self._provider, _, base = litellm.get_llm_provider(name)
        except exceptions.BadRequestError:
            raise InputError(
                f"Unknown model '{name}'. Name one as local/NAME_OR_PATH, hosted_vllm/NAME or another "
                "LiteLLM PROVIDER/NAME."
            ) from None
        self._variable = f"{self._provider.upper()}_API_BASE"
        self._base = base or os.environ.get(self._variable) or os.environ.get(f"{self._provider.upper()}_BASE_URL")
        if self._provider == "hosted_vllm" and not self._base:
            raise InputError(
                f"Set {self._variable} to the server of '{name}', such as http://127.0.0.1:8000/v1. "
                f"`vllm serve {name.partition('/')[2]}` starts one."
            )
        self._concurrency = concurrency
        self._slots = threading.Semaphore(concurrency)
        self._quiet_until = 0.0
        self.endpoint = _without_keys(self._base) if self._base else f"the API of {self._provider}"
        listed = litellm.model_cost.get(name) or litellm.model_cost.get(name.removeprefix("openai/")) or {}
        if "input_cost_per_token" in listed:
            self.price = 1e6 * listed["input_cost_per_token"], 1e6 * listed.get("output_cost_per_token", 0)

    @property
    def identity(self) -> object:
        # Two servers may serve different weights under one name.
        return "remote", self.name, self._base

    def check(self) -> None:
        try:
            self._send(Request(_PING, 16), attempts=3, timeout=CHECK_TIMEOUT_SECONDS)
        except Exception as error:
            kind = InputError if _status(error) == 404 else RedraftError
            raise kind(self._explain(error)) from None

    def _try_prefill(self) -> bool:
        """Only vLLM's flags are known to continue a reply, and other servers that mimic it refuse them."""
        if self._provider != "hosted_vllm":
            return False
        try:
            self._send(Request([*_PING, Message(role="assistant", content="One, two,")], 8))
        except Exception as error:
            if _status(error) in (400, 422):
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
                if isinstance(error, exceptions.ContextWindowExceededError) or "maximum context length" in str(error):
                    return Completion("", "too_long")
                failure = Completion(self._explain(error), "error", outage=_status(error) not in (400, 422))
                if failure.outage:
                    outage.append(failure)
                return failure

        with ThreadPoolExecutor(self._concurrency) as pool:
            completions = list(pool.map(one, requests))
        plain = [done for request, done in zip(requests, completions, strict=True) if not request.prefilled]
        if len(plain) >= EMPTY_BATCH and all(done.finish == "stop" and not done.text.strip() for done in plain):
            failure = Completion(f"'{self.name}' gives only empty replies. Check its server's log.", "error", True)
            return [failure] * len(requests)
        return completions

    def _send(self, request: Request, attempts: int = ATTEMPTS, timeout: float | None = None) -> Completion:
        """With retries. A request keeps its slot while it waits, so that a struggling server gets no more."""
        retrying = Retrying(
            retry=retry_if_exception(_passing),
            stop=stop_after_attempt(attempts),
            wait=self._wait,
            sleep=self.limits.sleep,
            reraise=True,
        )
        with self._slots:
            for _ in range(STUNTED_ATTEMPTS):
                completion, stunted = retrying(self._post, request, timeout or TIMEOUT_SECONDS)
                if not stunted:
                    break
        return completion

    def _wait(self, state: RetryCallState) -> float:
        """`Retry-After` holds back every request, not only the one that got it."""
        error = state.outcome and state.outcome.exception()
        headers = getattr(error, "litellm_response_headers", None) or {}
        if not re.fullmatch(r"\d+(\.\d+)?", asked := str(headers.get("retry-after", ""))):
            return _BACK_OFF(state)
        self._quiet_until = max(self._quiet_until, time.monotonic() + min(float(asked), LONGEST_WAIT_SECONDS))
        return 0

    def _post(self, request: Request, timeout: float) -> tuple[Completion, bool]:
        """One attempt, and whether its reply is empty or cut off short of the limit."""
        options: dict[str, Any] = {}
        if request.prefilled:
            options["extra_body"] = {"continue_final_message": True, "add_generation_prompt": False}
        if request.schema:
            shape = {"name": "answer", "schema": request.schema, "strict": True}
            options["response_format"] = {"type": "json_schema", "json_schema": shape}
        # No tokenizer makes more tokens than there are bytes.
        most = len(json.dumps([request.messages, options], ensure_ascii=False).encode()), request.max_new_tokens
        worst_cost = cost_of(self.price, *most) if self.price else 0
        while (quiet := self._quiet_until - time.monotonic()) > 0:
            self.limits.sleep(quiet)
        with self.limits.reserve(worst_cost):
            patience = min(timeout, self.limits.seconds_left())
            self.count(calls=1)
            response = litellm.completion(
                model=self.name,
                messages=[dict(message) for message in request.messages],
                max_tokens=request.max_new_tokens,
                temperature=0,
                timeout=patience,
                max_retries=0,
                drop_params=True,
                **options,
            )
            # A server that reports no usage is charged as if it had used the most.
            used = response.usage.prompt_tokens, response.usage.completion_tokens
            used = used if any(used) else most
            self.count(0, *used)
        choice = response.choices[0]
        # LiteLLM turns reasons that it doesn't know, such as vLLM's "abort", into "stop".
        extras = getattr(choice, "provider_specific_fields", None) or {}
        reason = extras.get("native_finish_reason") if self._provider == "hosted_vllm" else None
        text = choice.message.content or ""
        match reason or choice.finish_reason:
            case "abort" | "error":
                gave_up = f"The server of '{self.name}' gave up on a request. Check its log."
                return Completion(gave_up, "error", outage=True), True
            case "stop":
                return Completion(text), not text.strip()
            case finish:
                return Completion(text, "cut_off"), finish == "length" and used[1] < request.max_new_tokens

    def _explain(self, error: BaseException) -> str:
        if isinstance(error, LimitReached):
            return str(error)
        match _status(error):
            case 401 | 403:
                return f"'{self.name}' refused the key. Set {self._provider.upper()}_API_KEY to a valid one."
            case 404:
                remedy = f"Check the model's name, and that {self._variable} ends in /v1."
            case 429:
                remedy = "Lower `concurrency` in redraft.toml, or wait, and run again."
            case _:
                remedy = f"Check that its server is running and that {self._variable} points to it, then run again."
        return f"'{self.name}' did not answer. {remedy} ({_without_keys(str(error))[:200]})"


def _without_keys(message: str) -> str:
    for name, value in os.environ.items():
        if re.search("KEY|TOKEN|SECRET", name) and len(value) >= 6:
            message = message.replace(value, "…")
    return re.sub(r"(?<=://)[^/@\s]+@", "", " ".join(message.split()))


def _status(error: BaseException) -> int:
    return int(getattr(error, "status_code", 0) or 0)


def _passing(error: BaseException) -> bool:
    return _status(error) in (408, 409, 429) or _status(error) >= 500
