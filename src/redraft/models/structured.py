"""Asking a model about untrusted text, for an answer of a fixed shape."""

import json
import logging
import re
from collections.abc import Mapping, Sequence

from pydantic import BaseModel, ValidationError

from redraft.models.base import Completion, Model, Request
from redraft.text import defuse
from redraft.turns import Message

ANSWER_TOKENS = 1024
_WRAPPED = re.compile(r"\s*(?:<think>.*?</think>\s*)?(?:```(?:json)?(?P<fenced>.*)```\s*|(?P<bare>.*))", re.DOTALL)


def ask[T: BaseModel](
    model: Model, rubric: str, materials: Sequence[Mapping[str, object]], shape: type[T]
) -> list[T | None]:
    """The material goes as JSON, so that no text in it can close its own field or pose as the rubric."""
    schema = shape.model_json_schema()
    system = Message(role="system", content=rubric)
    requests = [
        Request(
            [system, Message(role="user", content=defuse(json.dumps(material, ensure_ascii=False)))],
            ANSWER_TOKENS,
            schema,
        )
        for material in materials
    ]
    completions = model.generate(requests, usable=lambda completion: parse(completion, shape) is not None)
    if failure := next((done for done in completions if done.finish == "error"), None):
        logging.getLogger(__name__).warning(failure.text)
    return [parse(completion, shape) for completion in completions]


def parse[T: BaseModel](completion: Completion, shape: type[T]) -> T | None:
    """The whole answer must be the JSON: an object found inside prose may be quoted from the material."""
    found = _WRAPPED.fullmatch(completion.text)
    if completion.finish != "stop" or not found:
        return None
    try:
        return shape.model_validate_json(found["fenced"] or found["bare"] or "")
    except ValidationError:
        return None
