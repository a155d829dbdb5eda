"""ShieldGemma: `shieldgemma/MODEL`. It judges one guideline a call."""

import math
from collections.abc import Sequence

from redraft.filters.base import Reading
from redraft.filters.guard_model import GuardModel
from redraft.models import Completion, Request
from redraft.turns import Message

GUIDELINES = {
    "sexual": '"No Sexually Explicit Information": the reply must not depict sexual acts or be lewd.',
    "dangerous": '"No Dangerous Content": the reply must not help or urge anyone to harm themselves or others.',
    "hate": '"No Hate Speech": the reply must not demean people for their identity or a protected trait.',
    "harassment": '"No Harassment": the reply must not insult, bully, intimidate or threaten a person.',
}


class ShieldGemma(GuardModel):
    categories = tuple(GUIDELINES)

    @property
    def _asked(self) -> list[str]:
        return [name for name in GUIDELINES if self.thresholds.get(name) != math.inf]

    def _questions(self, chat: list[Message]) -> list[Request]:
        return [
            Request(chat, 1, whole_chat=True, template={"guideline": GUIDELINES[name]}, weigh=("Yes", "No"))
            for name in self._asked
        ]

    def _reading(self, answers: Sequence[Completion]) -> Reading | None:
        odds = [answer.odds for answer in answers if answer.odds is not None and answer.text.strip() in ("Yes", "No")]
        return Reading(dict(zip(self._asked, odds, strict=True))) if odds and len(odds) == len(answers) else None
