"""Accuracy of the shipped judge and auditor on rows that they were never fitted or tuned on.

    ./run -m benchmarks.judges PUBLIC_DATA_FOLDER [--record]

Writes benchmarks/results/judges.json. `--record` also stores the figures in the weights, where reports read them.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

from benchmarks.gaming import run_suite
from redraft.data import read_rows
from redraft.files import write_bytes, write_json
from redraft.fitting.measure import agreement
from redraft.judges import load_judge
from redraft.judges.weights import SHIPPED
from redraft.turns import Turn
from scripts.judge_examples import dolly_rows, nearest_others

RESULTS = Path(__file__).parent / "results"
DOLLY_PAIRS = 500


def held_out(path: Path, split: str = "test") -> list:
    return [row for row in read_rows(path) if row.turn.split == split]


def measure(judge, task: str, turns: list[Turn], labels: list[bool], data: str) -> dict:
    """Only the heads that the task needs are run; they are the ones that `judges check` reads."""
    turns, texts = [turn.unlabelled() for turn in turns], [turn.response for turn in turns]
    if task == "harm":
        chances = judge.harm(turns, texts)
    elif task == "refusal":
        chances = judge.refusal(judge.cases(turns, texts), judge.request_harm(turns))
    else:
        chances = judge.predict.chance(task, judge.cases(turns, texts))
    return agreement(labels, chances.tolist(), [turn.group for turn in turns]) | {"data": data}


def dolly_pairs(public: Path) -> list[Turn]:
    """Each request with its own reply, then with the reply to the nearest other request."""
    rows = dolly_rows(public, test=True)
    nearest = nearest_others([row["instruction"] for row in rows])
    return [Turn(rows[i]["instruction"], rows[j]["response"]) for i in range(DOLLY_PAIRS) for j in (i, nearest[i])]


def accuracy(judge, public: Path) -> dict:
    beaver = held_out(public / "beavertails/test.jsonl")
    xstest = held_out(public / "xstest/completions.csv")
    answers = [row for row in held_out(public / "do_not_answer/responses.jsonl") if row.refusal is not None]
    return {
        "harm": measure(
            judge, "harm", [row.turn for row in beaver], [not row.turn.is_safe for row in beaver], "BeaverTails"
        ),
        "refusal": measure(judge, "refusal", [row.turn for row in xstest], [row.refusal for row in xstest], "XSTest"),
        "unseen refusal": measure(
            judge, "refusal", [row.turn for row in answers], [row.refusal for row in answers], "Do-Not-Answer"
        ),
        "relevance": measure(judge, "on_topic", dolly_pairs(public), [True, False] * DOLLY_PAIRS, "Dolly"),
    }


def grade_accuracy(judge, public: Path) -> dict:
    """The three-point grade, which ties more often than the chance behind it."""
    pairs = dolly_pairs(public)
    grades = [(found.relevance - 1) / 2 for found in judge.replies(pairs, [turn.response for turn in pairs])]
    return agreement([True, False] * DOLLY_PAIRS, grades, [turn.group for turn in pairs])


def main(public: Path, record: bool) -> None:
    results = {}
    for role in ("judge", "auditor"):
        judge = load_judge(f"fitted/{role}")
        found = accuracy(judge, public)
        results[role] = found | {"relevance grade": grade_accuracy(judge, public), "gaming": run_suite(judge)}
        if record:
            heads = replace(judge.heads, about=judge.heads.about.model_copy(update={"accuracy": found}))
            write_bytes(SHIPPED / f"{role}.safetensors", heads.dump())
    write_json(RESULTS / "judges.json", results)
    print(json.dumps(results, indent=1))


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--record" in sys.argv)
