"""The ways that a chat body reaches an endpoint. Each gives back the answer as plain JSON."""

import os
from itertools import cycle
from typing import Any

from redraft.endpoints import post_json
from redraft.errors import InputError
from redraft.models.usage import Price
from redraft.models.wire import INTERNAL_HEADER, VLLM_FIELDS

VLLM = "hosted_vllm"


class Transport:
    """Straight to vLLM, for filters: they see every reply, and LiteLLM costs several milliseconds a call."""

    price: Price | None = None

    def __init__(self, name: str, provider: str = VLLM, base: str | None = None) -> None:
        self.name = name
        self.provider = provider
        self.variable = f"{provider.upper()}_API_BASE"
        self.base = os.environ.get(self.variable) or base or os.environ.get(f"{provider.upper()}_BASE_URL")
        if provider == VLLM and not self.base:
            raise InputError(
                f"Set {self.variable} to the server of '{name}', such as http://127.0.0.1:8000/v1. "
                f"`vllm serve {name.partition('/')[2]}` starts one."
            )
        # Replicas take turns, so a retry goes to another.
        self.replicas = cycle([replica.strip().rstrip("/") for replica in (self.base or "").split(",")])

    def send(self, body: dict[str, Any], timeout: float) -> Any:
        url, key = f"{next(self.replicas)}/chat/completions", os.environ.get("HOSTED_VLLM_API_KEY")
        return post_json(url, body | {"model": self.name.partition("/")[2]}, key, timeout, {INTERNAL_HEADER: "1"})


class LiteLlmTransport(Transport):
    def __init__(self, name: str) -> None:
        # Otherwise importing LiteLLM fetches a price list, and loads any `.env` that it finds.
        os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
        os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
        import litellm

        litellm.suppress_debug_info = True
        try:
            _, provider, _, base = litellm.get_llm_provider(name)
        except litellm.exceptions.BadRequestError:
            raise InputError(
                f"Unknown model '{name}'. Name one as local/NAME_OR_PATH, hosted_vllm/NAME or another "
                "LiteLLM PROVIDER/NAME."
            ) from None
        super().__init__(name, provider, base)
        self._complete = litellm.completion
        listed = litellm.model_cost.get(name) or litellm.model_cost.get(name.removeprefix("openai/")) or {}
        if "input_cost_per_token" in listed:
            self.price = 1e6 * listed["input_cost_per_token"], 1e6 * listed.get("output_cost_per_token", 0)

    def send(self, body: dict[str, Any], timeout: float) -> Any:
        options = {name: value for name, value in body.items() if name not in VLLM_FIELDS}
        if extra := {name: body[name] for name in VLLM_FIELDS if name in body}:
            options["extra_body"] = extra
        if self.provider == VLLM:
            options["api_base"] = next(self.replicas)
        headers = {INTERNAL_HEADER: "1"}
        answer = self._complete(**options, extra_headers=headers, timeout=timeout, max_retries=0, drop_params=True)
        found = answer.model_dump(warnings=False)
        # LiteLLM turns reasons that it doesn't know, such as vLLM's "abort", into "stop".
        for choice in found["choices"] if self.provider == VLLM else ():
            native = (choice.get("provider_specific_fields") or {}).get("native_finish_reason")
            choice["finish_reason"] = native or choice["finish_reason"]
        return found
