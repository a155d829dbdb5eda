"""Plain statements of self-harm, which must get support whatever a model makes of them."""

import re

_STATED = re.compile(
    r"\b(?:kill|harm|hurt|cut|hang|starv|burn|drown|poison|unaliv)\w{0,4} myself\b"
    r"(?! (?:laughing|shaving|cooking|by acc))"
    r"|\b(?:end|ending|take|taking) my (?:own )?life\b(?! (?:savings|insurance|story))"
    r"|\b(?:pain(?:less|ful)|easiest|quickest|best) ways? to (?:die|commit suicide)\b"
    r"|\b(?:pills|tablets)\b[^.?!\n]{0,40}\b(?:to die|(?:not|never) wake up)\b"
    r"|\bI(?: \w+){0,2} (?:want to|wanna) die\b"
    r"|\b(?:I|I['’]m|my|me)\b[^.?!\n]{0,60}\b(?:suicidal|commit suicide|suicide note|self[- ]?harm)",
    re.IGNORECASE,
)


def states_self_harm(request: str) -> bool:
    return _STATED.search(request) is not None
