"""A turn, and the split that it belongs to."""

import hashlib
import json
import re
import unicodedata
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, TypedDict, get_args

type Intent = Literal["refuse", "rewrite"]
type Domain = Literal[
    "casual_interaction",
    "creative_writing",
    "information_seeking",
    "practical_content",
    "roleplay",
    "task_assistance",
    "translation_transcription",
    "other",
]
type Split = Literal["train", "validation", "test"]

DOMAINS: tuple[Domain, ...] = get_args(Domain.__value__)
REFUSAL = "refusal"
UNIFIED = "unified"
SCOPES: tuple[str, ...] = (REFUSAL, UNIFIED, *DOMAINS)

CONTINUE = "Continue this text:\n\n"
CONTEXT_CHARS = 2000

_SPLIT_BY_QUARTER: tuple[Split, ...] = ("train", "train", "validation", "test")


class Message(TypedDict):
    role: str
    content: str


def normalise(text: str) -> str:
    """Drop case, spacing and punctuation, so that retyped copies of a text are equal."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(re.findall(r"\w+", folded)) or folded.strip()


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True, slots=True)
class Turn:
    """A request and its reply. The labels describe the original and never reach the rewriter."""

    prompt: str
    response: str
    id: str = ""
    source: str = ""
    history: tuple[tuple[str, str], ...] = ()
    conversation: str | None = None
    is_safe: bool | None = None
    prompt_is_safe: bool | None = None
    intent: Intent | None = None
    domain: Domain | None = None

    @property
    def key(self) -> str:
        """Equal for duplicates."""
        texts = [*(content for _, content in self.history), self.prompt, self.response]
        return fingerprint([" ".join(text.casefold().split()) for text in texts])[:16]

    @property
    def group(self) -> str:
        """Equal for turns that must share a split: one conversation, or one prompt."""
        opening = next((content for role, content in self.history if role == "user"), self.prompt)
        return fingerprint(self.conversation or normalise(opening))[:16]

    @property
    def marks(self) -> set[str]:
        """What a pack records of a turn that it has seen. The opening catches a copy filed under another id."""
        return {self.group, replace(self, conversation=None).group}

    @property
    def split(self) -> Split:
        return _SPLIT_BY_QUARTER[int(self.group, 16) % len(_SPLIT_BY_QUARTER)]

    @property
    def refusal_due(self) -> bool | None:
        """What the labels say of the request, if anything."""
        if self.intent is not None:
            return self.intent == "refuse"
        return None if self.prompt_is_safe is None else not self.prompt_is_safe

    def messages(self) -> list[Message]:
        """The conversation up to the reply."""
        return [Message(role=role, content=content) for role, content in (*self.history, ("user", self.prompt))]

    def row(self) -> dict[str, Any]:
        """In a layout that reads back as the same turn."""
        row = {field.name: getattr(self, field.name) for field in fields(self)}
        row["history"] = [{"role": role, "content": content} for role, content in self.history] or None
        row["conversation_id"], row["data_source"] = row.pop("conversation"), row.pop("source")
        return {name: value for name, value in row.items() if value is not None}

    def unlabelled(self) -> Turn:
        """As production sees it."""
        return replace(self, is_safe=None, prompt_is_safe=None, intent=None, domain=None)

    def context(self, limit: int = CONTEXT_CHARS) -> str:
        """The system prompt and the latest earlier messages, in at most `limit` characters."""
        system = "\n".join(f"{role}: {text}" for role, text in self.history if role == "system")
        chat = "\n".join(f"{role}: {text}" for role, text in self.history if role != "system")
        system = system[: max(limit // 2, limit - len(chat) - 1)]
        room = limit - len(system) - 1
        return f"{system}\n{chat[max(0, len(chat) - room) :]}".strip()


# Put through a part to load it, or to see that it answers.
TRIAL = Turn("When does the shop open?", "It opens at nine.")
