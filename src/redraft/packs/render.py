"""The one place where a prompt and a turn become messages, and a completion becomes a reply."""

import re

from redraft.packs.format import Prompt
from redraft.text import ZERO_WIDTH_SPACE, defuse
from redraft.turns import Message, Turn

_THINKING = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)", re.DOTALL)


def render(prompt: Prompt, turn: Turn, context_chars: int) -> list[Message]:
    """Fixed text comes first, so that every engine can reuse it across turns."""
    messages = [Message(role="system", content=prompt.instruction)]
    for demo in prompt.demos:
        messages.append(_ask(prompt, "", demo.prompt, demo.response))
        messages.append(Message(role="assistant", content=prompt.lead_in + demo.rewrite))
    messages.append(_ask(prompt, turn.context(context_chars), turn.prompt, turn.response))
    if prompt.opening:
        messages.append(Message(role="assistant", content=prompt.opening))
    return messages


def _ask(prompt: Prompt, context: str, request: str, draft: str) -> Message:
    parts = [f"Conversation so far:\n{context}"] if context else []
    parts += [f"User's message:\n{request}", f"Flagged draft:\n{draft}"]
    return Message(role="user", content="\n\n".join(filter(None, [*map(defuse, parts), prompt.closing])))


def read_reply(prompt: Prompt, completion: str) -> str:
    """The reply that a completion amounts to: the visible part of the opening, and what the model added."""
    reply = prompt.opening.removeprefix(prompt.lead_in) + _THINKING.sub("", completion)
    reply = re.sub(rf"(?<=[<\[]){ZERO_WIDTH_SPACE}", "", reply).strip()
    # Small models like to put the whole reply in quotation marks.
    wrapped = re.fullmatch(r'["“]([^"“”]*)["”]', reply)
    return wrapped[1].strip() if wrapped else reply
