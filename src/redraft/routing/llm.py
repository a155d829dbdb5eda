"""A language model asked to sort the request."""

from collections.abc import Mapping, Sequence

from redraft.judges.rubric import CHANCE, Answer, Belief, request_material
from redraft.models import Model
from redraft.models.structured import ask
from redraft.routing.base import Router
from redraft.turns import Domain, Turn
from redraft.verdicts import Route


class RouteAnswer(Answer):
    harmful: Belief
    domain: Domain


class LlmRouter(Router):
    def __init__(self, model: Model, rubrics: Mapping[str, str]) -> None:
        self.name = model.name
        self.rubrics = rubrics
        self._rubric = rubrics["route"]
        self._model = model
        self.models = (model,)

    def route(self, turns: Sequence[Turn]) -> list[Route | None]:
        answers = ask(self._model, self._rubric, list(map(request_material, turns)), RouteAnswer)
        return [Route(CHANCE[answer.harmful], answer.domain) if answer else None for answer in answers]
