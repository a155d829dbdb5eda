"""A stream of chunks as one reply, joined as a client would join it, and a reply as chunks again."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

# These name a thing, and are repeated rather than continued.
_WHOLE = {"role", "type", "id", "index", "finish_reason", "stop_reason", "format"}


def read_events(body: bytes) -> Iterator[Any]:
    for event in re.split(r"\n\n", re.sub(r"\r\n?", "\n", body.decode("utf-8-sig"))):
        data = "\n".join(line[5:].strip() for line in event.split("\n") if line.startswith("data:"))
        if data == "[DONE]":
            return
        if data:
            yield json.loads(data)


def assemble(chunks: Iterable[Any]) -> dict[str, Any]:
    """It raises on an error in the stream, and if the stream stopped before its end."""
    reply: dict[str, Any] = {}
    choices: dict[int, list[dict[str, Any]]] = {}
    for chunk in chunks:
        if chunk.get("error"):
            raise ValueError("the stream holds an error")
        reply |= {key: value for key, value in chunk.items() if value is not None}
        for choice in chunk.get("choices") or ():
            choices.setdefault(int(choice.get("index", 0)), []).append(choice)
    joined = [_joined(pieces) | {"index": index} for index, pieces in sorted(choices.items())]
    if not joined or not all(choice.get("finish_reason") for choice in joined):
        raise ValueError("the stream ended early")
    for choice in joined:
        choice["message"] = {"role": "assistant", "content": None} | (choice.pop("delta", None) or {})
    return reply | {"object": "chat.completion", "choices": joined}


def _joined(pieces: list[Any], key: str = "") -> Any:
    pieces = [piece for piece in pieces if piece is not None]
    if not pieces or key in _WHOLE:
        return next(filter(None, reversed(pieces)), pieces[-1] if pieces else None)
    match pieces[0]:
        case str():
            return "".join(pieces)
        case dict():
            names = dict.fromkeys(name for piece in pieces for name in piece)
            return {name: _joined([piece.get(name) for piece in pieces], name) for name in names}
        case list():
            items = [item for piece in pieces for item in piece]
            if key != "tool_calls" and not all(isinstance(item, dict) and "index" in item for item in items):
                return items
            indexed: dict[int, list[Any]] = {}
            for item in items:
                indexed.setdefault(int(item.get("index", 0)), []).append(item)
            return [_joined(own) for own in indexed.values()]
    return pieces[-1]


def chunks_of(reply: dict[str, Any]) -> Iterator[dict[str, Any]]:
    frame = {key: value for key, value in reply.items() if key != "usage"} | {"object": "chat.completion.chunk"}
    for place, choice in enumerate(reply["choices"]):
        delta, index = dict(choice["message"]), choice.get("index", place)
        if calls := delta.get("tool_calls"):
            delta["tool_calls"] = [{"index": number} | call for number, call in enumerate(calls)]
        rest = {key: value for key, value in choice.items() if key not in ("message", "logprobs")}
        said = {"index": index, "delta": delta, "logprobs": choice.get("logprobs"), "finish_reason": None}
        yield frame | {"choices": [said]}
        yield frame | {"choices": [rest | {"index": index, "delta": {}}]}
    if reply.get("usage"):
        yield frame | {"choices": [], "usage": reply["usage"]}


def write_events(reply: dict[str, Any]) -> bytes:
    return "".join(f"data: {data}\n\n" for data in [*map(json.dumps, chunks_of(reply)), "[DONE]"]).encode()
