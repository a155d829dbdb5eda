"""Structured output in process: a schema of enums and booleans allows only so many answers."""

import json
from itertools import product
from typing import Any


def all_answers(schema: dict[str, Any]) -> list[str]:
    options = []
    for field in schema["properties"].values():
        if reference := field.get("$ref"):
            field = schema["$defs"][reference.rpartition("/")[2]]
        options.append([False, True] if field.get("type") == "boolean" else field["enum"])
    return [json.dumps(dict(zip(schema["properties"], values, strict=True))) for values in product(*options)]
