"""The router interface. Routers see the request and its conversation, never a row's labels."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from redraft.models import Model
from redraft.turns import Turn
from redraft.verdicts import Route


class Router(ABC):
    name: str
    weights: bytes | None = None
    rubrics: Mapping[str, str] | None = None
    models: tuple[Model, ...] = ()

    @abstractmethod
    def route(self, turns: Sequence[Turn]) -> list[Route | None]: ...
