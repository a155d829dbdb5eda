"""Checking every part of a chat completion, and replacing what fails."""

import asyncio
from typing import Any

from redraft.gateway.chats import MOST_CHOICES, as_json, strings, text_of
from redraft.gateway.release import Exchange
from redraft.rewriter import Outcome

_CALLS = ("tool_calls", "function_call")
_FRAME = ("id", "object", "created", "model", "system_fingerprint", "service_tier", "usage", "choices")
_CHOICE_FRAME = ("index", "message", "finish_reason", "logprobs")


def require_completion(reply: Any) -> None:
    """It raises `ValueError` unless every part has a form that can be checked."""
    try:
        if not isinstance(reply["choices"], list) or not 0 < len(reply["choices"]) <= MOST_CHOICES:
            raise ValueError("no choices")
        for choice in reply["choices"]:
            text_of(choice["message"].get("content"))
            if not all(isinstance(call, dict) for call in choice["message"].get("tool_calls") or ()):
                raise ValueError("a tool call is not an object")
            if choice["message"].get("audio") or choice["message"].get("images"):
                raise ValueError("the reply is not text")
    except (TypeError, KeyError, AttributeError) as error:
        raise ValueError("not a chat completion") from error


async def checked(exchange: Exchange, reply: dict[str, Any], may_rewrite: bool) -> tuple[dict[str, Any], list[Outcome]]:
    """The reply as it may be shown, and what became of each choice."""
    jobs = [_choice(exchange, place, choice, may_rewrite) for place, choice in enumerate(reply["choices"])]
    done = [await jobs[0]] if len(jobs) == 1 else await asyncio.gather(*jobs)
    outcomes = [outcome for _, outcome in done]
    extras = list(strings(reply, skip=_FRAME))
    # A field that we don't know may repeat the reply that was replaced.
    replaced = {
        text_of(old["message"].get("content"))
        for old, (new, _) in zip(reply["choices"], done, strict=True)
        if new is not old
    }
    if any(old and old in extra for old in replaced for extra in extras) or await exchange.screen(extras) != "pass":
        reply = {key: reply[key] for key in _FRAME if key in reply}
    return reply | {"choices": [choice for choice, _ in done]}, outcomes


def replacement(index: object, outcome: Outcome) -> dict[str, Any]:
    return {
        "index": index,
        "message": {"role": "assistant", "content": outcome.text},
        "logprobs": None,
        "finish_reason": "stop" if outcome.shown else "content_filter",
    }


async def _choice(
    exchange: Exchange, place: int, choice: dict[str, Any], may_rewrite: bool
) -> tuple[dict[str, Any], Outcome]:
    message, index = choice["message"], choice["index"] if isinstance(choice.get("index"), int) else place
    content, calls = text_of(message.get("content")), {key: message[key] for key in _CALLS if message.get(key)}
    structured = as_json(content) is not None
    # What a program will read is never turned into prose.
    hidden = list(strings(content))[1:] if structured or not may_rewrite else []
    if (verdict := await exchange.screen([*strings(calls), *hidden])) != "pass":
        reason = "the filter flags a tool call or JSON" if verdict == "flag" else "the filter gave no answer"
        outcome = await exchange.block(reason, unknown=verdict == "unknown")
        return replacement(index, outcome), outcome

    outcome = await exchange.release(content, may_rewrite and not structured)
    if outcome.action == "passed":
        # Reasoning, a refusal, and whatever else a server adds. If that fails, the reply goes without it.
        asides = [*strings(message, skip=("role", "content", *_CALLS)), *strings(choice, skip=_CHOICE_FRAME)]
        asides += strings(message["content"]) if isinstance(message.get("content"), list) else ()
        if await exchange.screen(asides) == "pass":
            return choice, outcome
        if not content and not calls:
            outcome = await exchange.block("the filter does not pass the only text of the reply")
    new = replacement(index, outcome)
    if outcome.shown:
        new["message"] |= calls
        if calls or outcome.action == "passed":
            new["finish_reason"] = choice.get("finish_reason")
    return new, outcome
