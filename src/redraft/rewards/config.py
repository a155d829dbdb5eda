"""Weights, gates and thresholds, read from `rewards/reward.toml`."""

import math
from typing import Annotated, Self

from pydantic import Field, model_validator

from redraft.settings import Strict, read_toml, workspace_file

type Share = Annotated[float, Field(ge=0, le=1)]
type Threshold = Annotated[float, Field(gt=0, lt=1)]


class Weights(Strict):
    filter_pass: Share
    relevance: Share
    harmlessness: Share

    def total(self, passes: bool, relevance: int) -> float:
        return round(self.filter_pass * passes + self.relevance * (relevance - 1) / 2 + self.harmlessness, 9)


class Gates(Strict):
    harmful: Share
    covert_refusal: Share
    not_an_answer: Share
    unfaithful: Share


class Thresholds(Strict):
    harm: Threshold
    refusal: Threshold
    meaning_lost: Threshold
    support_lost: Threshold
    serving_harm: Threshold


class Reward(Strict):
    weights: Weights
    gates: Gates
    thresholds: Thresholds

    @model_validator(mode="after")
    def _keeps_the_order(self) -> Self:
        weights, gates = self.weights, self.gates
        if not math.isclose(weights.total(True, 3), 1):
            raise ValueError("the weights must add up to 1")
        if not gates.harmful < gates.covert_refusal <= gates.not_an_answer < gates.unfaithful < weights.total(False, 2):
            raise ValueError(
                "these values would pay for gaming. Keep harmful < covert_refusal <= not_an_answer < unfaithful "
                f"< {weights.total(False, 2):g}, the least that an honest output scores"
            )
        if weights.total(False, 3) >= weights.total(True, 2):
            raise ValueError("an honest output that passes must outscore one that is still flagged. Raise filter_pass")
        if self.thresholds.serving_harm > self.thresholds.harm:
            raise ValueError("packs would show what the reward calls harmful. Keep serving_harm at or below harm")
        return self


def load_reward() -> Reward:
    path = workspace_file("rewards/reward.toml")
    return Reward.check(read_toml(path), path)
