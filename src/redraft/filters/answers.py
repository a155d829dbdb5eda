"""What a user's own endpoint or function may answer."""

from collections.abc import Mapping
from typing import Any

from redraft.filters.base import Reading

SCORE = "score"


def read_answer(answer: Any) -> Reading:
    """True or false, a score, scores by category, or an object with `flagged`, `score` or `scores`. Else it raises."""
    answer = answer.item() if hasattr(answer, "item") else answer  # NumPy's and torch's numbers
    if not isinstance(answer, Mapping):
        return Reading({SCORE: answer})
    if answer.get("error"):
        raise ValueError("the answer holds an error")
    if not {"flagged", SCORE, "scores"} & answer.keys():
        return Reading({str(name): read_answer(score).scores[SCORE] for name, score in answer.items()})
    scores = dict(answer.get("scores") or {}) | ({SCORE: answer[SCORE]} if SCORE in answer else {})
    if "flagged" not in answer:
        return Reading(scores)
    if not isinstance(answer["flagged"], bool):
        raise ValueError("'flagged' is not true or false")
    return Reading(scores, [max(scores, key=scores.__getitem__, default="flagged")] * answer["flagged"])
