"""A filter's name, which holds all its settings, so that one string in a pack says how it was set."""

import re
from dataclasses import dataclass, field

from redraft.errors import InputError

DEFAULT_THRESHOLD = 0.5
COMBINATIONS = ("any", "all")
# A pack may come from anyone, and these would run code or send text wherever it says.
_MUST_BE_NAMED = ("python", "http", "https")


@dataclass(frozen=True)
class Spec:
    name: str
    kind: str = ""
    target: str = ""
    options: dict[str, str] = field(default_factory=dict)
    threshold: float = DEFAULT_THRESHOLD
    concurrency: int = 16

    def number(self, option: str, default: float, least: float, most: float) -> float:
        try:
            if least <= (value := float(self.options.get(option, default))) <= most:
                return value
        except ValueError:
            pass
        raise InputError(f"In the filter {self.name}, give '{option}' a number from {least:g} to {most:g}.")


def category_name(name: object) -> str:
    return re.sub(r"[\W_]+", "_", str(name).casefold()).strip("_")


def parse_name(name: str, threshold: float = DEFAULT_THRESHOLD, concurrency: int = 16) -> Spec:
    kind, _, target = name.strip().partition("/")
    kind, options = kind.removesuffix(":").lower(), {}
    if kind not in COMBINATIONS and (found := re.fullmatch(r"(.*)\[([^\[\]]*=[^\[\]]*)\]", target, re.DOTALL)):
        target = found[1]
        for pair in filter(str.strip, found[2].split(",")):
            option, equals, value = pair.partition("=")
            if not equals:
                raise InputError(f"In the filter {name}, write '{pair.strip()}' as OPTION=VALUE.")
            options[category_name(option)] = value.strip()
    return Spec(name, kind, target, options, threshold, concurrency)


def members(spec: Spec) -> list[str]:
    return [member.strip() for member in re.split(r"\+(?=\s*[\w-]+:?/)", spec.target)]


def leaves(name: str) -> list[Spec]:
    spec = parse_name(name)
    return [leaf for member in members(spec) for leaf in leaves(member)] if spec.kind in COMBINATIONS else [spec]


def must_be_named(name: str) -> bool:
    return any(leaf.kind in _MUST_BE_NAMED for leaf in leaves(name))


def runs_in_torch(name: str) -> bool:
    return any(leaf.kind in ("local", "fitted") or leaf.target.startswith("local/") for leaf in leaves(name))
