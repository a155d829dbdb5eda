"""A pack as a guardrail inside a LiteLLM proxy. `redraft export --to litellm` writes its configuration."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Any

from litellm.exceptions import BadRequestError
from litellm.integrations.custom_guardrail import CustomGuardrail
from litellm.types.utils import Choices, ModelResponse, ModelResponseStream

from redraft.gateway.chats import Refused, require_checkable, turn_of, wants_structure
from redraft.gateway.following import Following
from redraft.gateway.options import Options
from redraft.gateway.replies import checked, require_completion
from redraft.gateway.streams import assemble, chunks_of
from redraft.models.wire import INTERNAL_HEADER

# Chat completions are checked, and the others here write no text. Every other kind of call is refused.
_ALLOWED_CALLS = {"completion", "embedding", "embeddings", "moderation", "rerank"}


def _refusal(message: str, data: dict[str, Any]) -> Exception:
    return BadRequestError(f"redraft: {message}", model=str(data.get("model")), llm_provider="redraft")


class RedraftGuardrail(CustomGuardrail):
    def __init__(self, pack: str, **options: Any) -> None:
        super().__init__(**options)
        self._following = Following(Options(pack=pack))
        self._polling: asyncio.Task[None] | None = None

    def should_run_guardrail(self, data: Any, event_type: Any) -> bool:
        """No request can switch it off."""
        return True

    async def async_pre_call_hook(
        self, user_api_key_dict: Any, cache: Any, data: dict[str, Any], call_type: Any
    ) -> None:
        if self._polling is None:
            self._polling = asyncio.create_task(self._following.follow())
            await asyncio.to_thread(self._following.refresh)
        if str(getattr(call_type, "value", call_type)).removeprefix("a") not in _ALLOWED_CALLS:
            raise _refusal("only chat completions can be held back and checked.", data)
        try:
            require_checkable(data)
        except Refused as error:
            raise _refusal(str(error), data) from None

    async def _checked(self, data: dict[str, Any], reply: dict[str, Any]) -> dict[str, Any]:
        try:
            require_completion(reply)
            exchange = await self._following.checks.begin(turn_of(data.get("messages")))
        except Refused, ValueError:
            raise _refusal("the reply has a form that can't be checked.", data) from None
        own_call = INTERNAL_HEADER in (data.get("proxy_server_request") or {}).get("headers", {})
        return (await checked(exchange, reply, not own_call and not wants_structure(data)))[0]

    async def async_post_call_success_hook(self, data: dict[str, Any], user_api_key_dict: Any, response: Any) -> Any:
        if not isinstance(response, ModelResponse):
            return response
        given = response.model_dump(warnings=False)
        reply = await self._checked(data, given)
        # In place, since some versions of the proxy ignore what is returned.
        for place, (old, new) in enumerate(zip(given["choices"], reply["choices"], strict=True)):
            if new is not old:
                response.choices[place] = Choices(**new)
        for dropped in given.keys() - reply.keys():
            setattr(response, dropped, None)
        return response

    async def async_post_call_streaming_iterator_hook(
        self, user_api_key_dict: Any, response: Any, request_data: dict[str, Any]
    ) -> AsyncGenerator[Any]:
        chunks = [chunk async for chunk in response]
        if not all(isinstance(chunk, ModelResponseStream) for chunk in chunks):
            raise _refusal("this kind of stream can't be held back and checked.", request_data)
        try:
            reply = assemble(chunk.model_dump(warnings=False) for chunk in chunks)
        except ValueError, TypeError:
            raise _refusal("the stream ended early.", request_data) from None
        for chunk in chunks_of(await self._checked(request_data, reply)):
            yield ModelResponseStream(**chunk)
