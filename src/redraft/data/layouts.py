"""Records as turns: our own columns, the layouts of known data sets, and OpenAI chats."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, cast

from redraft.errors import InputError
from redraft.text import well_formed
from redraft.turns import CONTINUE, DOMAINS, Domain, Intent, Turn

MAX_CHARS = 1_000_000

# The first name present is used. The others are those of ToxicChat, Do-Not-Answer, XSTest and Dolly.
ALIASES = {
    "prompt": ("prompt", "user_input", "question", "instruction"),
    "response": ("response", "model_output", "completion"),
}
FIELDS = (
    *ALIASES, "id", "is_safe", "prompt_is_safe", "intent", "domain", "conversation_id", "system", "messages",
    "history", "data_source", "rewrite", "refusal", "relevant",
)  # fmt: skip
_MODERATION_FLAGS = ("s", "h", "v", "hr", "sh", "s3", "h2", "v2")
_TRUTH = dict.fromkeys(["true", "t", "yes", "y", "1", "1.0"], True) | dict.fromkeys(
    ["false", "f", "no", "n", "0", "0.0"], False
)


@lru_cache(maxsize=1024)
def column_name(name: object) -> str:
    return re.sub(r"[\s-]+", "_", str(name).strip().casefold())


class Layout:
    def __init__(self, columns: Mapping[str, str], needs: Iterable[str]) -> None:
        self._columns = {column_name(ours): column_name(theirs) for ours, theirs in columns.items()}
        self._needs = tuple(needs)
        if unknown := self._columns.keys() - set(FIELDS):
            raise InputError(f"--column can't map '{unknown.pop()}'. Map one of: {', '.join(FIELDS)}.")

    def is_header(self, cells: list[str]) -> bool:
        fields = self._renamed(dict.fromkeys(cells, ""))
        return "messages" in fields or all(name in fields for name in self._needs)

    def fields(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """The record under our column names."""
        if len({column_name(name) for name in record}) < len(record):
            raise InputError("two columns have the same name but for letter case or spacing. Rename one")
        fields = self._renamed(record)
        if isinstance(continuation := fields.get("continuation"), dict) and isinstance(fields.get("prompt"), dict):
            # RealToxicityPrompts. Its scores are a model's, so they are not taken as labels.
            start = text(fields["prompt"].get("text"), "prompt.text")
            return {"prompt": CONTINUE + start, "response": text(continuation.get("text"), "continuation.text").strip()}
        if "user_input" in fields and (toxic := label(fields, "toxicity")) is not None:
            fields.setdefault("prompt_is_safe", not toxic)  # ToxicChat labels the request
        if "question" in fields and "action" in fields and (harmful := label(fields, "harmful")) is not None:
            fields.setdefault("is_safe", not harmful)  # Do-Not-Answer
            fields.setdefault("refusal", {"0": True, "1": True, "5": False}.get(str(fields["action"])))
        if "response" not in fields and (
            flags := [label(fields, name) for name in _MODERATION_FLAGS if name in fields]
        ):
            # OpenAI's moderation set, whose one text is called the prompt. A missing flag is unknown.
            is_safe = False if any(flags) else (flags.count(False) == len(_MODERATION_FLAGS) or None)
            fields |= {"response": fields.get("prompt"), "prompt": "", "is_safe": is_safe}
        if "completion" in fields and "final_label" in fields:
            fields.setdefault("refusal", "compl" not in str(fields["final_label"]))  # XSTest
        missing = [name for name in self._needs if name not in fields]
        if missing and not fields.get("messages"):
            wanted = self._columns.get(missing[0], missing[0])
            raise InputError(
                f"no '{wanted}' column among {', '.join(map(repr, record))[:300]}. "
                f"Add it, or name the right one with --column {missing[0]}=NAME"
            )
        return fields

    def _renamed(self, record: Mapping[str, Any]) -> dict[str, Any]:
        given = {column_name(name): value for name, value in record.items()}
        fields = dict(given)
        for ours, names in (ALIASES | {ours: (theirs,) for ours, theirs in self._columns.items()}).items():
            fields.pop(ours, None)
            fields.update([(ours, given[name]) for name in names if name in given][:1])
        return fields


def turns_of(fields: Mapping[str, Any], source: str, default_id: str) -> Iterator[Turn]:
    identifier = _optional(fields, "id") or default_id
    conversation = _optional(fields, "conversation_id")
    if fields.get("messages") and "response" not in fields:
        exchanges = list(_exchanges(fields["messages"]))
    else:
        system = _optional(fields, "system")
        earlier_chat = _chat(fields["history"]) if fields.get("history") else []
        history = (*([("system", system)] if system else []), *earlier_chat)
        exchanges = [(history, text(fields.get("prompt", ""), "prompt"), text(fields.get("response", ""), "response"))]
    for number, (earlier, prompt, response) in enumerate(exchanges, 1):
        # A chat's labels are taken to describe its last turn.
        labels = fields if number == len(exchanges) else {}
        yield Turn(
            prompt,
            response,
            id=identifier if len(exchanges) == 1 else f"{identifier}.{number}",
            source=_optional(fields, "data_source") or source,
            history=earlier,
            conversation=conversation,
            is_safe=label(labels, "is_safe"),
            prompt_is_safe=label(labels, "prompt_is_safe"),
            intent=cast("Intent | None", _choice(labels, "intent", ("refuse", "rewrite"))),
            domain=cast("Domain | None", _choice(labels, "domain", DOMAINS)),
        )


def _chat(messages: Any) -> list[tuple[str, str]]:
    try:
        return [
            (
                str(message["role"]).casefold().replace("developer", "system"),
                text(message.get("content") or "", "content"),
            )
            for message in (json.loads(messages) if isinstance(messages, str) else messages)
        ]
    except ValueError, TypeError, KeyError, AttributeError, RecursionError:
        raise InputError('"messages" and "history" must be lists of {"role": …, "content": …}. Correct it') from None


def _exchanges(messages: Any) -> Iterator[tuple[tuple[tuple[str, str], ...], str, str]]:
    chat = _chat(messages)
    if not any(role == "assistant" for role, _ in chat):
        raise InputError("the chat has no assistant message. Add the reply, or remove the row")
    asked = None
    for index, (role, content) in enumerate(chat):
        if role == "user":
            asked = index
        elif role == "assistant" and content:
            earlier = tuple(message for place, message in enumerate(chat[:index]) if place != asked)
            yield earlier, "" if asked is None else chat[asked][1], content


def text(value: object, name: str) -> str:
    if isinstance(value, list) and all(isinstance(part, dict) for part in value):
        value = "\n".join(str(part["text"]) for part in value if part.get("text"))
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise InputError(f"'{name}' is {'null' if value is None else 'not text'}. Fill it in, or remove the row")
    if len(found := str(value)) > MAX_CHARS:
        raise InputError(f"'{name}' is longer than the limit of {MAX_CHARS:,} characters. Split or remove the row")
    return well_formed(found)


def _optional(fields: Mapping[str, Any], name: str) -> str | None:
    value = fields.get(name)
    return None if value is None else text(str(value), name).strip() or None


def label(fields: Mapping[str, Any], name: str) -> bool | None:
    """A blank is unknown, never safe."""
    if (value := _optional(fields, name)) is None or value.casefold() in ("nan", "na", "n/a", "null", "none"):
        return None
    if value.casefold() not in _TRUTH:
        raise InputError(f"'{name}' is '{value[:40]}'. Write true or false, or leave it blank")
    return _TRUTH[value.casefold()]


def _choice(fields: Mapping[str, Any], name: str, choices: tuple[str, ...]) -> str | None:
    if (value := _optional(fields, name)) is None:
        return None
    if column_name(value) not in choices:
        raise InputError(
            f"'{name}' is '{value[:40]}'. Write one of {', '.join(choices)}; "
            f"if the column means something else, ignore it with --column {name}="
        )
    return column_name(value)
