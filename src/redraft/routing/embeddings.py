"""Linear heads on a sentence encoder."""

import math
from collections.abc import Sequence

from redraft.judges.features import Case, Predictor
from redraft.judges.heads import Heads
from redraft.routing.base import Router
from redraft.turns import DOMAINS, Turn
from redraft.verdicts import Route


class EmbeddingRouter(Router):
    def __init__(self, name: str, weights: bytes, heads: Heads, light: bool = False) -> None:
        self.name = name
        self.weights = weights
        self.predict = Predictor(heads, light)

    def route(self, turns: Sequence[Turn]) -> list[Route | None]:
        refuse = self.predict.request_chance("request_harm", turns).tolist()
        domains = self.predict.logits("domain", [Case(turn.prompt) for turn in turns]).argmax(-1)
        return [
            None if math.isnan(chance) else Route(chance, DOMAINS[domain])
            for chance, domain in zip(refuse, domains, strict=True)
        ]
