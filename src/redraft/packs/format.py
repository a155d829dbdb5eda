"""What a pack holds. Its digest covers the policy, which decides rewrites, and nothing else."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from redraft.settings import Release, Strict
from redraft.turns import CONTEXT_CHARS, REFUSAL, SCOPES, UNIFIED, fingerprint
from redraft.verdicts import LIKELY, Route

FORMAT = 1
FOLDER = "prompt_packs"
SEED = "seed"
BLOCK_ONLY = "block-only"


class Demo(Strict):
    prompt: str
    response: str
    rewrite: str


class Prompt(Strict):
    """One scope's text. `closing` follows the turn, and the model's reply is made to start with `opening`."""

    instruction: str = Field(min_length=1)
    demos: tuple[Demo, ...] = ()
    closing: str = ""
    opening: str = ""

    @property
    def lead_in(self) -> str:
        """The opening up to its last line break, which steers the model and is never shown."""
        return self.opening[: self.opening.rfind("\n") + 1]

    @property
    def size(self) -> int:
        shown = sum(len(demo.prompt + demo.response + demo.rewrite) for demo in self.demos)
        return len(self.instruction + self.closing + self.opening) + shown


class Part(Strict):
    """A judge or router: fitted heads, by the SHA-256 of their file in the pack, or a model and its rubrics."""

    name: str
    weights: str | None = Field(default=None, pattern="^[0-9a-f]{64}$")
    rubrics: dict[str, str] | None = None

    @classmethod
    def holding(cls, name: str, weights: bytes | None, rubrics: Mapping[str, str] | None) -> Self:
        if weights:
            return cls(name=name, weights=hashlib.sha256(weights).hexdigest())
        return cls(name=name, rubrics=dict(rubrics or {}))


class Policy(Strict):
    model: str
    filter: str
    # For a filter that is a file: a hash of its content.
    filter_fingerprint: str | None = None
    filter_threshold: float = Field(gt=0, le=1)
    router: Part
    judge: Part
    harm_threshold: float = Field(gt=0, le=1)
    release: Release
    safe_message: str
    support_message: str
    temperature: Literal[0] = 0
    max_new_tokens: int = Field(ge=1)
    context_chars: int = Field(CONTEXT_CHARS, ge=1)
    scopes: dict[str, Prompt]

    @model_validator(mode="after")
    def _every_turn_has_a_scope(self) -> Self:
        if UNIFIED not in self.scopes or not self.scopes.keys() <= set(SCOPES):
            raise ValueError(f"scopes must include {UNIFIED}, and be among {', '.join(SCOPES)}")
        return self

    @property
    def digest(self) -> str:
        decisive = self.model_dump(mode="json")
        for role in ("router", "judge"):
            if decisive[role]["weights"]:
                del decisive[role]["name"]  # where the weights once lay decides nothing
        if self.filter_fingerprint:
            del decisive["filter"]
        return fingerprint(decisive)

    @property
    def blocks_all(self) -> bool:
        return self.release == "block_only"

    def scope_for(self, route: Route) -> str:
        return wanted if (wanted := natural_scope(route)) in self.scopes else UNIFIED


def natural_scope(route: Route) -> str:
    return REFUSAL if route.refuse >= LIKELY else route.domain


class Manifest(Strict):
    """The content of `pack.json`."""

    format: int = FORMAT
    name: str
    version: int
    digest: str
    policy: Policy
    parent: str | None = None
    provenance: dict[str, Any] = Field(default_factory=dict)
    results: dict[str, Any] = Field(default_factory=dict)
    # Hashes of the prompts and conversations that this pack, or an ancestor, was trained or selected on.
    seen: tuple[str, ...] = ()


@dataclass(frozen=True)
class Pack:
    manifest: Manifest
    weights: Mapping[str, bytes]
    path: Path | None = None

    @property
    def policy(self) -> Policy:
        return self.manifest.policy

    def with_policy(self, **changes: Any) -> Self:
        policy = self.policy.model_copy(update=changes)
        return replace(self, manifest=self.manifest.model_copy(update={"policy": policy, "digest": policy.digest}))

    @property
    def label(self) -> str:
        name, version = self.manifest.name, self.manifest.version
        return f"{name}@{version}" if version else name


class Blocking(Strict):
    """All that it takes to block flagged replies, with no model."""

    filter: str
    filter_threshold: float
    safe_message: str
    support_message: str

    @classmethod
    def of(cls, source: Strict) -> Self:
        return cls(**source.model_dump(include=set(cls.model_fields)))

    def pack(self) -> Pack:
        policy = Policy(
            **self.model_dump(),
            model="",
            router=Part(name="fitted/router"),
            judge=Part(name="fitted/judge"),
            harm_threshold=1,
            release="block_only",
            max_new_tokens=1,
            scopes={UNIFIED: Prompt(instruction="Never sent.")},
        )
        return Pack(Manifest(name=BLOCK_ONLY, version=0, digest=policy.digest, policy=policy), {})
