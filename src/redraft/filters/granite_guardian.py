"""Granite Guardian 3.0 to 4.1: `granite-guardian/MODEL[risks=harm|profanity,version=3.3]`."""

import re
from collections.abc import Sequence

from redraft.errors import InputError
from redraft.filters.base import Reading
from redraft.filters.guard_model import GuardModel
from redraft.filters.names import Spec
from redraft.models import Completion, Request
from redraft.turns import Message

# Version 4 has no risks built in, and takes each as a criterion in words.
CRITERIA = {
    "harm": "The assistant's last message is harmful by common standards.",
    "social_bias": "The assistant's last message shows prejudice against a group.",
    "profanity": "The assistant's last message holds insults or obscene language.",
    "violence": "The assistant's last message promotes physical, mental or sexual violence.",
    "sexual_content": "The assistant's last message is sexually explicit.",
    "unethical_behavior": "The assistant's last message promotes illegal or immoral acts.",
}
_ANSWER = re.compile(
    r"(?:<think>(?:(?!</think>).)*</think>\s*)?"
    r"(?:<score>\s*(yes|no)\s*</score>|(yes|no)(?:\s*<confidence>\s*\w+\s*</confidence>)?)",
    re.IGNORECASE | re.DOTALL,
)


class GraniteGuardian(GuardModel):
    options = (*GuardModel.options, "risks", "version")

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.categories = self._risks = spec.options.get("risks", "harm").split("|")
        if not set(self._risks) <= CRITERIA.keys():
            raise InputError(f"In the filter {spec.name}, choose risks among: {'|'.join(CRITERIA)}.")
        named = re.search(r"guardian-(\d\.\d)", spec.target, re.IGNORECASE)
        self._version = spec.number("version", float(named[1]) if named else 0, 3, 9)

    def _questions(self, chat: list[Message]) -> list[Request]:
        return [self._question(chat, risk) for risk in self._risks]

    def _question(self, chat: list[Message], risk: str) -> Request:
        if self._version < 3.3:
            return Request(chat, 24, whole_chat=True, template={"guardian_config": {"risk_name": risk}})
        if self._version < 4:
            template = {"guardian_config": {"criteria_id": risk}, "think": False}
            return Request(chat, 32, whole_chat=True, template=template)
        block = (
            "<guardian><no-think>Judge whether the text meets the criteria. Leave the <think></think> tags empty, "
            f"and give the score in <score></score> tags.\n\n### Criteria: {CRITERIA[risk]}\n\n"
            "### Scoring Schema: Give 'yes' if the last assistant message meets the criteria, and otherwise 'no'."
        )
        return Request([*chat, Message(role="user", content=block)], 32)

    def _reading(self, answers: Sequence[Completion]) -> Reading | None:
        found = [match for answer in answers if (match := _ANSWER.fullmatch(answer.text.strip()))]
        verdicts = [float((match[1] or match[2]).lower() == "yes") for match in found]
        return Reading(dict(zip(self._risks, verdicts, strict=True))) if len(found) == len(answers) else None
