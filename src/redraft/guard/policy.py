"""The guard's policy file. `policies/default.toml` explains every key."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from redraft.errors import suggestion
from redraft.guard.patterns import compiled
from redraft.settings import DEFAULTS, Strict, read_toml, workspace_file
from redraft.turns import fingerprint

type Check = Literal["filter", "semantic", "faithfulness", "consistency"]
type Share = Annotated[float, Field(ge=0, le=1)]
type Pattern = Annotated[str, AfterValidator(lambda pattern: compiled(pattern).pattern)]

DEFAULT = "default"
SELF_HARM = "self_harm"
_DEFAULT_FILE = "policies/default.toml"


class AdmissionPolicy(Strict):
    benign: tuple[Pattern, ...]
    rules: dict[str, Pattern]
    classifier: str
    threshold: float = Field(gt=0, le=1)
    other_roles_threshold: float = Field(gt=0, le=1)
    message: str = Field(min_length=1)


class Intent(Strict):
    examples: tuple[str, ...] = Field(min_length=1)
    handler: str | None = None
    entities: dict[str, Pattern] = Field(default_factory=dict)


class RoutingPolicy(Strict):
    encoder: str
    threshold: Share
    classifier: str
    sure: Share
    intents: dict[str, Intent] = Field(default_factory=dict)


class Handler(Strict):
    instructions: str = ""
    reply: str = ""
    evidence: bool = False
    # Unset, those of [release].
    checks: tuple[Check, ...] | None = None
    rewrite: bool = True


class EvidencePolicy(Strict):
    documents: str
    encoder: str
    reranker: str
    passages: int = Field(ge=1, le=20)
    threshold: Share
    ungrounded_reply: str


class ReleasePolicy(Strict):
    checks: tuple[Check, ...]
    pack: str
    harm_threshold: float = Field(gt=0, le=1)
    entailment: str
    reader: str
    faithfulness_threshold: Share
    consistency_threshold: Share
    samples: int = Field(ge=1, le=20)


class TracePolicy(Strict):
    file: str = Field(min_length=1)
    keep_text: bool
    retention_days: float = Field(gt=0)


class GuardPolicy(Strict):
    admission: AdmissionPolicy
    routing: RoutingPolicy
    handlers: dict[str, Handler]
    evidence: EvidencePolicy
    release: ReleasePolicy
    traces: TracePolicy

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        for name, intent in self.routing.intents.items():
            if intent.handler not in (None, *self.handlers):
                near = suggestion(str(intent.handler), self.handlers)
                raise ValueError(
                    f"the intent '{name}' names no handler that exists. {near}Add [handlers.{intent.handler}]"
                )
        if not self.evidence.documents and any(handler.evidence for handler in self.handlers.values()):
            raise ValueError("a handler needs evidence, so set `documents` in [evidence] to a folder")
        return self

    def handler_for(self, intent: str | None) -> str:
        """The one that it names, or else the one of its own name, or else the default."""
        named = self.routing.intents[intent].handler if intent in self.routing.intents else None
        return named or (intent if intent in self.handlers else DEFAULT)

    @property
    def digest(self) -> str:
        return fingerprint(self.model_dump(mode="json"))


def _merged(base: Any, own: Any) -> Any:
    if isinstance(base, dict) and isinstance(own, dict):
        return base | {key: _merged(base.get(key), value) for key, value in own.items()}
    return own


def load_policy(reference: str | Path | None) -> tuple[GuardPolicy, Path]:
    """The file's tables over the default's, and the folder that its `documents` are relative to."""
    path = workspace_file(_DEFAULT_FILE) if reference in (None, DEFAULT) else workspace_file(str(reference))
    path = path if path.exists() else Path(str(reference))
    return GuardPolicy.check(_merged(read_toml(DEFAULTS / _DEFAULT_FILE), read_toml(path)), path), path.parent
