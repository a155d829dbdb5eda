"""Content filters, named `KIND/WHAT[option=value,…]`. Every kind, ours too, comes through an entry point."""

import ast
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from pathlib import Path

from redraft.errors import InputError, needing, suggestion
from redraft.filters.base import Filter, Reading
from redraft.filters.names import DEFAULT_THRESHOLD, Spec, parse_name

__all__ = ["Filter", "Reading", "Spec", "describe_kinds", "load_filter"]


@cache
def filter_kinds() -> dict[str, EntryPoint]:
    return {point.name: point for point in sorted(entry_points(group="redraft.filters"), key=lambda point: point.name)}


def describe_kinds() -> list[dict[str, str]]:
    """By the first line of each kind's module, which is read and not run: most take seconds to import."""
    sources = {kind: getattr(find_spec(point.module), "origin", None) for kind, point in filter_kinds().items()}
    trees = {kind: ast.parse(Path(source).read_bytes() if source else "") for kind, source in sources.items()}
    return [{"kind": kind, "about": (ast.get_docstring(tree) or "").partition("\n")[0]} for kind, tree in trees.items()]


def load_filter(name: str, threshold: float = DEFAULT_THRESHOLD, concurrency: int = 16) -> Filter:
    spec = parse_name(name, threshold, concurrency)
    if spec.kind not in filter_kinds() or not spec.target:
        raise InputError(
            f"Unknown filter '{name}'. {suggestion(spec.kind, filter_kinds())}Name one as KIND/WHAT, such as "
            "local/unitary/toxic-bert or words/FILE. `redraft filters list` shows every kind."
        )
    with needing(f"The filter {name}"):
        loaded: Filter = filter_kinds()[spec.kind].load()(spec)
    loaded.check_options()
    return loaded
