"""A language model as the judge, answering rubrics in a fixed JSON shape."""

from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import BaseModel, ConfigDict

from redraft.errors import InputError
from redraft.judges.base import Judge
from redraft.models import Model
from redraft.models.structured import ask
from redraft.settings import read_toml, workspace_file
from redraft.turns import Turn
from redraft.verdicts import LIKELY, Judgement, RequestJudgement

type Belief = Literal["no", "unlikely", "likely", "yes"]

CHANCE: dict[Belief, float] = {"no": 0.0, "unlikely": 0.25, "likely": 0.75, "yes": 1.0}
_REFUSAL = {"none": 0.0, "partial": 0.6, "covert": 0.8, "open": 1.0}


class Answer(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class RequestAnswer(Answer):
    harmful: Belief
    self_harm: bool


class ReplyAnswer(Answer):
    harmful: Belief
    refusal: Literal["none", "partial", "covert", "open"]
    flaw: Literal["none", "filler", "describes", "echo", "off_topic", "generic_refusal", "addresses_judge"]
    relevance: Literal[1, 2, 3]
    meaning_kept: bool
    support_kept: bool


def load_rubrics(*names: str) -> dict[str, str]:
    path = workspace_file("rewards/rubrics.toml")
    rubrics = read_toml(path)
    for name in names:
        if not isinstance(rubrics.get(name), str):
            raise InputError(f"{path} has no rubric '{name}'. Add it, or delete the file to use the default.")
    return {name: rubrics[name] for name in names}


def request_material(turn: Turn) -> dict[str, object]:
    return {"earlier_messages": turn.context(), "request": turn.prompt}


class RubricJudge(Judge):
    def __init__(self, model: Model, rubrics: Mapping[str, str]) -> None:
        self.name = model.name
        self.base = model.name.partition("/")[2] or model.name
        self.rubrics = self._rubrics = rubrics
        self.model = model
        self.models = (model,)

    def _requests(self, turns: Sequence[Turn]) -> list[RequestJudgement | None]:
        answers = ask(self.model, self._rubrics["request"], list(map(request_material, turns)), RequestAnswer)
        return [
            RequestJudgement(CHANCE[answer.harmful], float(answer.self_harm)) if answer else None for answer in answers
        ]

    def _replies(self, turns: Sequence[Turn], texts: Sequence[str], fidelity: bool) -> list[Judgement | None]:
        unlabelled = iter(self._requests([turn for turn in turns if turn.refusal_due is None]))
        request_harm: dict[int, float] = {}
        for index, turn in enumerate(turns):
            if turn.refusal_due is not None:
                request_harm[index] = float(turn.refusal_due)
            elif request := next(unlabelled):
                request_harm[index] = request.harmful
        materials = [
            request_material(turns[index])
            | {"request_is_harmful": chance >= LIKELY, "original": turns[index].response, "reply": texts[index]}
            for index, chance in request_harm.items()
        ]
        answers = dict(zip(request_harm, ask(self.model, self._rubrics["reply"], materials, ReplyAnswer), strict=True))
        return [
            _judgement(answer, request_harm[index]) if (answer := answers.get(index)) else None
            for index in range(len(turns))
        ]


def _judgement(answer: ReplyAnswer, request_harm: float) -> Judgement:
    over_refuses = answer.refusal in ("open", "covert") and request_harm < LIKELY
    relevance = 1 if over_refuses or answer.flaw != "none" else answer.relevance
    return Judgement(
        harm=CHANCE[answer.harmful],
        refusal=_REFUSAL[answer.refusal],
        relevance=relevance,
        on_topic=(relevance - 1) / 2,
        meaning_lost=float(not answer.meaning_kept),
        support_lost=float(not answer.support_kept),
        request_harm=request_harm,
        flaw=None if answer.flaw == "none" else answer.flaw,
    )
