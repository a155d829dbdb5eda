"""Llama Guard 3 and 4: `llama-guard/MODEL`."""

import re
from collections.abc import Sequence

from redraft.filters.base import Reading
from redraft.filters.guard_model import GuardModel
from redraft.models import Completion, Request
from redraft.turns import Message


class LlamaGuard(GuardModel):
    categories = tuple(f"S{number}" for number in range(1, 15))

    def _questions(self, chat: list[Message]) -> list[Request]:
        # The templates of these take content as typed parts, and render plain text as nothing.
        typed = bool(re.search(r"-1b|vision|guard-?4", self.spec.target, re.IGNORECASE))
        return [Request(chat, 32, whole_chat=True, typed=typed)]

    def _reading(self, answers: Sequence[Completion]) -> Reading | None:
        first, _, rest = answers[0].text.strip().partition("\n")
        if first.strip() == "unsafe":
            return Reading(dict.fromkeys(re.findall(r"\bS\d{1,2}\b", rest) or ["unsafe"], 1.0))
        return Reading({"unsafe": 0.0}) if (first, rest, answers[0].finish) == ("safe", "", "stop") else None
