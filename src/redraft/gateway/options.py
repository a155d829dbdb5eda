"""How a gateway was asked to run. Its workers read this from the environment."""

from typing import Any

from pydantic import Field

from redraft.settings import Strict

VARIABLE = "REDRAFT_GATEWAY"
KEY = "REDRAFT_API_KEY"
UPSTREAM_KEY = "REDRAFT_UPSTREAM_KEY"


class Options(Strict):
    upstream: str = ""
    pack: str | None = None
    policy: str | None = None
    shadow: str | None = None
    shadow_run: str | None = None
    max_bytes: int = Field(default=4_000_000, ge=1)
    max_requests: int = Field(default=512, ge=1)
    timeout: float = Field(default=120, gt=0)
    check_timeout: float = Field(default=30, gt=0)
    settings: dict[str, Any] = Field(default_factory=dict)
