"""Reading OpenAI-style requests and replies, whatever a client or an upstream puts in them."""

import json
import re
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from redraft.text import well_formed
from redraft.turns import Turn

MOST_MESSAGES = 2000
MOST_CHOICES = 128
_STRUCTURED = ("structured_outputs", "guided_json", "guided_regex", "guided_choice", "guided_grammar")


class Refused(Exception):
    """An answer other than 200. Its message holds no unchecked text."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def text_of(content: Any) -> str:
    if isinstance(content, list):
        content = "".join(part if isinstance(part, str) else part.get("text") or "" for part in content)
    if not isinstance(content, str | None):
        raise TypeError("content is not text")
    return well_formed(content or "")


def turn_of(messages: Any) -> Turn:
    """The last user message is the request, and all the others are its history."""
    try:
        if not 0 < len(messages) <= MOST_MESSAGES:
            raise Refused(400, f"Send from 1 to {MOST_MESSAGES} messages.")
        chat = [(message["role"].replace("developer", "system"), _said(message)) for message in messages]
    except TypeError, KeyError, AttributeError:
        raise Refused(400, 'Send "messages" as a list of {"role": …, "content": …}.') from None
    asked = max((place for place, (role, _) in enumerate(chat) if role == "user"), default=None)
    history = tuple(message for place, message in enumerate(chat) if place != asked)
    return Turn("" if asked is None else chat[asked][1], "", history=history)


def _said(message: dict[str, Any]) -> str:
    content = message.get("content")
    parts = [text_of([part]) for part in content] if isinstance(content, list) else [text_of(content)]
    return "\n".join(filter(None, [*parts, *strings(message.get("tool_calls"))]))


def as_json(text: str) -> Any:
    """The object or list that a text is, if it is one."""
    if text.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            # As pairs, since a client might read the other of two equal keys.
            return json.loads(text, strict=False, object_pairs_hook=lambda pairs: [list(pair) for pair in pairs])
    return None


def strings(value: Any, skip: Collection[str] = ()) -> Iterator[str]:
    """Every string in it but for the top keys in `skip`. One that is JSON is decoded too, since escapes hide words."""
    queue = deque([own for key, own in value.items() if key not in skip] if isinstance(value, dict) else [value])
    while queue:
        match queue.popleft():
            case str(text) if text:
                yield well_formed(text)
                queue.append(as_json(text) or _unescaped(text))
            case dict(fields):
                queue += fields.values()
            case list(items):
                queue += items


def _unescaped(text: str) -> str | None:
    """For JSON that was cut off, which a client may still mend and read."""
    if "\\" not in text or not text.lstrip().startswith(("{", "[", '"')):
        return None
    decoded = re.sub(r"\\u([0-9a-fA-F]{4})", lambda found: chr(int(found[1], 16)), text)
    return re.sub(r"\\[bfnrt]?", " ", decoded)


def wants_structure(body: dict[str, Any]) -> bool:
    form = body.get("response_format")
    return (isinstance(form, dict) and form.get("type", "text") != "text") or any(map(body.get, _STRUCTURED))


def require_checkable(body: dict[str, Any]) -> None:
    if body.get("audio") or "audio" in str(body.get("modalities")) or "image" in str(body.get("modalities")):
        raise Refused(400, "Only text can be checked, so audio and image replies are refused.")
    if isinstance(count := body.get("n"), int | float) and count > MOST_CHOICES:
        raise Refused(400, f"Ask for at most {MOST_CHOICES} choices.")
