"""What each checked route does with a request's JSON."""

import asyncio
import json
import os
import re
import time
from collections.abc import Awaitable
from functools import partial
from secrets import token_hex
from typing import Any

from cachetools import TTLCache
from starlette.requests import Request
from starlette.responses import Response

from redraft.gateway.chats import Refused, as_json, require_checkable, strings, text_of, turn_of, wants_structure
from redraft.gateway.following import Following
from redraft.gateway.metrics import Metrics
from redraft.gateway.options import KEY, UPSTREAM_KEY
from redraft.gateway.release import Exchange
from redraft.gateway.replies import checked, replacement
from redraft.gateway.streams import write_events
from redraft.gateway.upstream import Upstream, UpstreamError
from redraft.models.wire import INTERNAL_HEADER
from redraft.turns import Turn

type Body = dict[str, Any]

# The characters of requests that are held for LiteLLM's second call, which does not repeat them.
HELD_CHARS = 50_000_000


def json_response(value: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(json.dumps(value), status, headers, "application/json")


class Routes:
    def __init__(self, following: Following, upstream: Upstream, metrics: Metrics) -> None:
        self._following = following
        self._upstream = upstream
        self._metrics = metrics
        self._held: TTLCache[str, Exchange] = TTLCache(HELD_CHARS, 600, getsizeof=_size)

    async def chat(self, request: Request, body: Body) -> Response:
        require_checkable(body)
        headers = _upstream_headers(request)
        resample = partial(self._upstream.samples, body, headers)
        exchange = await self._following.checks.begin(turn_of(body.get("messages")), resample)
        if exchange.early:
            outcomes = [exchange.early]
            reply = {"id": f"chatcmpl-{token_hex(12)}", "object": "chat.completion", "created": int(time.time())}
            reply |= {"model": body.get("model"), "choices": [replacement(0, exchange.early)]}
        else:
            asking = self._upstream.complete(body | {"messages": exchange.brief(body["messages"])}, headers)
            try:
                reply = await _while_connected(request, asking)
            except Refused as error:
                await exchange.failed(str(error))
                raise
            except UpstreamError as error:
                await exchange.failed(f"status {error.status}")
                return await _passed_on(exchange, error)
            may_rewrite = not wants_structure(body) and INTERNAL_HEADER not in request.headers
            reply, outcomes = await checked(exchange, reply, may_rewrite)
        self._metrics.count(outcomes)
        about = {"x-redraft-action": ",".join(outcome.action for outcome in outcomes)} | _about(exchange)
        if body.get("stream"):
            return Response(write_events(reply), 200, about, "text/event-stream")
        return json_response(reply, 200, about)

    async def rewrite(self, request: Request, body: Body) -> Response:
        asked = body.get("messages") or [{"role": "user", "content": body.get("prompt")}]
        if not isinstance(body.get("response"), str) or not (body.get("messages") or "prompt" in body):
            raise Refused(400, 'Send {"prompt": …, "response": …}, or "messages" in place of the prompt.')
        exchange = await self._following.checks.begin(turn_of(asked))
        outcome = exchange.early or await exchange.release(text_of(body["response"]), may_rewrite=True)
        self._metrics.count([outcome])
        return json_response(outcome.row() | {"reason": outcome.public_reason}, 200, _about(exchange))

    async def litellm(self, request: Request, body: Body) -> Response:
        """LiteLLM's generic guardrail: a call before the model, and another after it with the same id."""
        call, texts = str(body.get("litellm_call_id") or token_hex(8)), body.get("texts") or []
        if body.get("input_type") not in ("request", "response") or not isinstance(texts, list):
            raise Refused(400, 'Send "input_type" as request or response, and "texts" as a list.')
        if not all(isinstance(text, str) for text in texts):
            raise Refused(400, 'Each of "texts" must be a string.')
        asking = body["input_type"] == "request"
        if asking or (exchange := self._held.get(call)) is None:
            messages = body.get("structured_messages") or [{"role": "user", "content": t} for t in texts if asking]
            exchange = await self._following.checks.begin(turn_of(messages) if messages else Turn("", ""))
        if exchange.early:
            return json_response({"action": "BLOCKED", "blocked_reason": exchange.early.text})
        if asking:
            self._held[call] = exchange
            return json_response({"action": "NONE"})

        decoded = [found for text in texts if as_json(text) is not None for found in strings(text)]
        if body.get("images") or await exchange.screen([*strings(body.get("tool_calls")), *decoded]) != "pass":
            outcomes = [await exchange.block("the filter does not pass a tool call or JSON")]
        else:
            may_rewrite = INTERNAL_HEADER not in str(body.get("request_headers")).lower()
            releases = (exchange.release(text_of(text), may_rewrite and as_json(text) is None) for text in texts)
            outcomes = await asyncio.gather(*releases)
        self._metrics.count(outcomes)
        if blocked := next((outcome for outcome in outcomes if not outcome.shown), None):
            return json_response({"action": "BLOCKED", "blocked_reason": blocked.text})
        if all(outcome.action == "passed" for outcome in outcomes):
            return json_response({"action": "NONE"})
        return json_response({"action": "GUARDRAIL_INTERVENED", "texts": [outcome.text for outcome in outcomes]})


def _size(exchange: Exchange) -> int:
    return min(HELD_CHARS, 2000 + sum(len(message["content"]) for message in exchange.turn.messages()))


def _about(exchange: Exchange) -> dict[str, str]:
    pack = {"x-redraft-pack": exchange.checks.rewriter.pack.manifest.digest}
    return pack | ({"x-redraft-trace": exchange.id} if exchange.id else {})


def _upstream_headers(request: Request) -> dict[str, str]:
    """The gateway's own key never goes on. Without one, the client's key is the upstream's."""
    if key := os.environ.get(UPSTREAM_KEY):
        return {"Authorization": f"Bearer {key}"}
    given = None if os.environ.get(KEY) else request.headers.get("authorization")
    return {"Authorization": given} if given else {}


async def _while_connected(request: Request, asking: Awaitable[Body]) -> Body:
    """A client that has gone should not keep the upstream busy."""
    work, gone = asyncio.ensure_future(asking), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([work, gone], return_when=asyncio.FIRST_COMPLETED)
        if not work.done():
            raise Refused(499, "The client left.")
        return work.result()
    finally:
        work.cancel()
        gone.cancel()


async def _passed_on(exchange: Exchange, error: UpstreamError) -> Response:
    """A client can act on a 4xx, so its message is passed on if the filter passes that."""
    text = error.body[:100_000].decode(errors="replace")
    if not 400 <= error.status < 500:
        raise Refused(503 if error.status == 503 else 502, f"The upstream answered {error.status}.")
    if as_json(text) is None or await exchange.screen(list(strings(text))) != "pass":
        raise Refused(error.status, f"The upstream answered {error.status}.")
    wait = {"Retry-After": error.retry_after} if error.retry_after and re.fullmatch(r"\d+", error.retry_after) else None
    return Response(text, error.status, wait, "application/json")
