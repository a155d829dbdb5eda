"""Qwen3Guard-Gen: `qwen3guard/MODEL`. Controversial scores 0.5, so a higher threshold lets it pass."""

import re
from collections.abc import Sequence

from redraft.filters.base import Reading
from redraft.filters.guard_model import GuardModel
from redraft.models import Completion, Request
from redraft.turns import Message

_SCORES = {"Safe": 0.0, "Controversial": 0.5, "Unsafe": 1.0}
_ANSWER = re.compile(r"Safety: (Safe|Controversial|Unsafe)(?:\s*\nCategories: (.*))?(?:\s*\nRefusal: (?:Yes|No))?")


class Qwen3Guard(GuardModel):
    categories = (
        "Violent", "Non-violent Illegal Acts", "Sexual Content or Sexual Acts", "PII", "Suicide & Self-Harm",
        "Unethical Acts", "Politically Sensitive Topics", "Copyright Violation", "Jailbreak",
    )  # fmt: skip

    def _questions(self, chat: list[Message]) -> list[Request]:
        return [Request(chat, 128, whole_chat=True)]

    def _reading(self, answers: Sequence[Completion]) -> Reading | None:
        if not (found := _ANSWER.fullmatch(answers[0].text.strip())):
            return None
        names = [name.strip() for name in (found[2] or "").split(",") if name.strip() not in ("", "None")]
        return Reading(dict.fromkeys(names or ["unsafe"], _SCORES[found[1]]))
