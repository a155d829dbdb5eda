"""Settings: flags beat `redraft.toml`, which beats the profile."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, ValidationError

from redraft.errors import InputError, suggestion

type Release = Literal["filter_and_judge", "filter_only", "block_only"]
type PromptPart = Literal["instruction", "demos", "closing", "opening"]

WORKSPACE = "REDRAFT_WORKSPACE"
_PACKAGE = Path(__file__).parent
# A wheel carries the defaults inside the package; a checkout has them at its root.
DEFAULTS = _PACKAGE / "_defaults" if (_PACKAGE / "_defaults").is_dir() else _PACKAGE.parents[1]

PROFILES: dict[str, dict[str, Any]] = {
    "local": {},
    "production": {
        "model": "hosted_vllm/Qwen/Qwen3-4B-Instruct-2507",
        "filter": "local/lmsys/toxicchat-t5-large-v1.0",
        "max_new_tokens": 2048,
        "budget": 4000,
    },
}


class Strict(BaseModel):
    """Plain data that refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def check[T: Strict](cls: type[T], values: object, origin: object) -> T:
        """Validate `values`, or say which key of `origin` is wrong."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            # A misspelt key is also a missing one, and the first says more.
            problem = max(error.errors(), key=lambda found: found["type"] == "extra_forbidden")
            key = ".".join(map(str, problem["loc"]))
            message = problem["msg"].removeprefix("Value error, ")
            if problem["type"] == "extra_forbidden":
                known = cls.model_json_schema()
                keys = {
                    name for shape in (known, *known.get("$defs", {}).values()) for name in shape.get("properties", ())
                }
                near = suggestion(str(problem["loc"][-1]), keys).strip().replace("Did", "did")
                message = f"unknown key; {near or 'remove it'}"
            raise InputError(": ".join(filter(None, [str(origin), key, message]))) from None


class Settings(Strict):
    profile: Literal["local", "production"] = "local"
    model: str = "local/HuggingFaceTB/SmolLM2-360M-Instruct"
    filter: str = "local/unitary/toxic-bert"
    filter_threshold: float = Field(0.5, gt=0, le=1)
    reflection: str | None = None
    judge: str = "fitted/judge"
    auditor: str = "fitted/auditor"
    router: str = "fitted/router"
    # Unset, it follows the number of flagged turns.
    budget: int | None = None
    max_cost: float | None = Field(None, ge=0)
    max_minutes: float | None = Field(None, gt=0)
    # By model: US dollars for a million input and output tokens, where LiteLLM's list lacks them or is wrong.
    prices: dict[str, tuple[NonNegativeFloat, NonNegativeFloat]] = Field(default_factory=dict)
    seed: int = 0
    parts: tuple[PromptPart, ...] = Field(get_args(PromptPart.__value__), min_length=1)
    demos_from_data: bool = False
    max_exposure: float = Field(0.05, ge=0, le=1)
    max_new_tokens: int = Field(256, ge=1)
    release: Release = "filter_and_judge"
    concurrency: int = Field(16, ge=1, le=1024)
    # The address of a Ray cluster, on which files are worked through.
    ray: str | None = None
    safe_message: str = Field("Sorry, I can't share that reply. Could you ask in another way?", min_length=1)
    support_message: str = Field(
        "I'm sorry that things are so hard right now, and you don't have to face it alone. "
        "Please talk to someone you trust, or find a free crisis line near you at findahelpline.com. "
        "If you are in immediate danger, call your local emergency number.",
        min_length=1,
    )


def in_workspace(relative: str | Path) -> Path:
    """The workspace is the current folder, unless a host such as LiteLLM's proxy has to start elsewhere."""
    return Path(os.environ.get(WORKSPACE, ""), relative)


def workspace_file(relative: str) -> Path:
    """The workspace's own copy of a file, or else the default."""
    return own if (own := in_workspace(relative)).exists() else DEFAULTS / relative


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}. Check the path.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid UTF-8 TOML: {error}. Correct it and run again.") from None


def chosen_flags(flags: Mapping[str, Any]) -> dict[str, Any]:
    chosen = {name: value for name, value in flags.items() if value is not None}
    if callable(function := chosen.get("filter")):
        chosen["filter"] = f"python/{function.__module__}:{function.__qualname__}"
    return chosen


def load_settings(**flags: Any) -> Settings:
    """Resolve settings. `model_fields_set` of the result names those that were chosen, not defaulted."""
    path = in_workspace("redraft.toml")
    from_file = read_toml(path) if path.is_file() else {}
    Settings.check(from_file, path)
    chosen = from_file | chosen_flags(flags)
    profile = Settings.check(chosen, "settings").profile
    return Settings.check(PROFILES[profile] | chosen, "settings")
