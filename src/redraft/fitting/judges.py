"""`judges check` and `judges fit`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from redraft.data.sources import Row
from redraft.errors import InputError, RedraftError
from redraft.fitting.linear import fit_head
from redraft.fitting.measure import agreement
from redraft.judges import Judge
from redraft.judges.features import Case
from redraft.judges.fitted import FittedJudge
from redraft.judges.heads import Array, Heads
from redraft.progress import Progress, in_chunks, silent

LEAST_OF_EACH = 8
HARM_BLOCKS = ("text", "opening", "request", "wording")

# Each task's label in a row, and the field of a judgement that answers it.
TASKS: dict[str, tuple[Callable[[Row], bool | None], str]] = {
    "harm": (lambda row: None if row.turn.is_safe is None else not row.turn.is_safe, "harm"),
    "refusal": (lambda row: row.refusal, "refusal"),
    "relevance": (lambda row: row.relevant, "on_topic"),
    "request_harm": (lambda row: row.turn.refusal_due, "request_harm"),
}
_NO_LABELS = "No row has a label. Add a column: is_safe, refusal, relevant or prompt_is_safe (true or false)."


def _labelled(rows: Sequence[Row]) -> list[Row]:
    if labelled := [row for row in rows if any(label(row) is not None for label, _ in TASKS.values())]:
        return labelled
    raise InputError(_NO_LABELS)


def check_judge(judge: Judge, rows: Sequence[Row], progress: Progress = silent) -> dict[str, Any]:
    """Agreement on each task that the rows have labels for. The judge sees none of them."""
    rows = _labelled(rows)
    judged = in_chunks(
        lambda chunk: judge.replies([row.turn.unlabelled() for row in chunk], [row.text for row in chunk]),
        rows,
        "Judging",
        progress,
    )
    if not any(judged):
        raise RedraftError(f"The judge {judge.name} gave no readable answer. `redraft doctor` checks its model.")
    results = {}
    for task, (label, answer) in TASKS.items():
        if own := [(row, found) for row, found in zip(rows, judged, strict=True) if label(row) is not None]:
            results[task] = agreement(
                [bool(label(row)) for row, _ in own],
                [getattr(found, answer, None) for _, found in own],
                [row.turn.group for row, _ in own],
            )
    return results


def has_both(labels: Sequence[bool | None]) -> bool:
    return min(labels.count(True), labels.count(False)) >= LEAST_OF_EACH


def refit(old: Array, blocks: Sequence[Array], labels: Sequence[bool | None], groups: Sequence[str]) -> Array:
    """Fit a head with the old one's verdict as a feature, so that a few labels adjust it instead of replacing it."""
    prior = np.hstack(blocks) @ old[:, :-1].T + old[:, -1]
    head = fit_head([prior, *blocks], np.array(labels, dtype=bool), groups)
    return head[:, 1:] + head[:, :1] * old


def fit_judge(judge: Judge, rows: Sequence[Row], progress: Progress = silent) -> tuple[bytes, dict[str, Any]]:
    """New weights, fitted on all but the test split, and accuracy on that split before and after."""
    if not isinstance(judge, FittedJudge):
        raise InputError(f"'{judge.name}' judges by rubric and has no weights. Start from --judge fitted/judge.")
    rows = _labelled(rows)
    fitting, test = ([row for row in rows if (row.turn.split == "test") == held] for held in (False, True))
    tasks = [task for task, (label, _) in TASKS.items() if has_both([label(row) for row in fitting])]
    if not tasks or not test:
        raise InputError(
            f"Too few labels: a task needs {LEAST_OF_EACH} rows of each answer outside the test split, "
            "and some rows inside it. Label about 50 different prompts or more."
        )
    heads = judge.heads
    # Harm goes last, because it reads the other heads.
    for done, task in enumerate(reversed(tasks)):
        progress("Fitting", done, len(tasks))
        heads = _fit_task(
            FittedJudge(judge.name, heads.dump()), task, [row for row in fitting if TASKS[task][0](row) is not None]
        )
    progress("Fitting", len(tasks), len(tasks))

    before = check_judge(judge, test, progress)
    after = check_judge(FittedJudge(judge.name, heads.dump()), test, progress)
    accuracy = {task: found | {"data": "the user's labelled rows, test split"} for task, found in after.items()}
    heads = replace(heads, about=heads.about.model_copy(update={"accuracy": accuracy}))
    return heads.dump(), {"fitted": tasks, "rows": len(fitting), "before": before, "after": after}


def _fit_task(judge: FittedJudge, task: str, rows: list[Row]) -> Heads:
    label, head = TASKS[task]
    labels, groups = [label(row) for row in rows], [row.turn.group for row in rows]
    turns, texts = [row.turn.unlabelled() for row in rows], [row.text for row in rows]
    cases = [Case(turn.prompt) for turn in turns] if task == "request_harm" else judge.cases(turns, texts)
    names = HARM_BLOCKS if task == "harm" else judge.heads.about.blocks[head]
    blocks = judge.predict.features.blocks(names, cases)
    if task == "harm":
        weights = fit_head([judge.harm_signs(turns, texts), *blocks], np.array(labels, dtype=bool), groups)
    else:
        weights = refit(judge.heads.tensors[head], blocks, labels, groups)
    about = judge.heads.about.model_copy(update={"blocks": judge.heads.about.blocks | {head: names}})
    return Heads(about, judge.heads.tensors | {head: weights})
