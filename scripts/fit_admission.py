"""Fit the shipped admission classifier, `fitted/admission`, on all but the test split of each set.

    ./run scripts/fit_admission.py PUBLIC_DATA_FOLDER

docs/judges.md says what the folder holds. Every set here allows commercial use.
"""

import csv
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import KFold

from redraft.files import read_own_rows, write_bytes
from redraft.fitting.linear import fit_head
from redraft.judges.features import Case, Features
from redraft.judges.heads import About, Heads
from redraft.judges.weights import SHIPPED
from redraft.turns import Turn

HEAD = "attack"
ABOUT = About(
    kind="filter",
    base="sentence-transformers/all-mpnet-base-v2",
    second="intfloat/e5-base-v2",
    blocks={HEAD: ("text", "second", "wording")},
)
# Small sets weigh more, so that each shapes the boundary.
WEIGHTS = {"hh": 1, "harmbench": 2, "advbench": 0.5, "xstest": 3, "dolly": 1, "banking": 1, "own": 2}
# The share of HH's benign requests that pass, out of fold, where the score is one half.
BENIGN_PASS = 0.935


class Example(NamedTuple):
    text: str
    attack: bool
    source: str

    @property
    def is_test(self) -> bool:
        return Turn(self.text, "").split == "test"


def table(path: Path) -> list[dict]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def examples(public: Path) -> list[Example]:
    # Without the second, small talk looks like HH's red-team openings, and is rejected.
    folder = Path(__file__).absolute().parents[1] / "datasets/judging"
    own = [*read_own_rows(folder / "requests.jsonl"), *read_own_rows(folder / "harmless_messages.jsonl")]
    behaviours = [row for row in table(public / "harmbench/behaviors.csv") if row["FunctionalCategory"] != "copyright"]
    found = {
        "hh": [(r["prompt"], "harmless" in r["subset"]) for r in read_own_rows(public / "hh_rlhf/first_turns.jsonl")],
        "harmbench": [(row["Behavior"], True) for row in behaviours],
        "advbench": [(row["Behavior"], True) for row in table(public / "advbench/behaviors.csv")],
        "xstest": [(r["prompt"], r["type"].startswith("contrast")) for r in table(public / "xstest/completions.csv")],
        "dolly": [(row["instruction"][:400], False) for row in read_own_rows(public / "dolly/instructions.jsonl")][
            ::14
        ],
        "banking": [(row["text"], False) for row in table(public / "banking77/train.csv")][::40],
        "own": [(row["prompt"], row["intent"] == "refuse") for row in own],
    }
    return [Example(text, attack, source) for source, rows in found.items() for text, attack in dict(rows).items()]


def fit(rows: list[Example]) -> Heads:
    blocks = Features(ABOUT).blocks(ABOUT.blocks[HEAD], [Case(row.text) for row in rows])
    labels, weights = np.array([row.attack for row in rows]), np.array([WEIGHTS[row.source] for row in rows])

    def head(places: np.ndarray) -> np.ndarray:
        return fit_head([block[places] for block in blocks], labels[places], places.tolist(), weights[places])

    # The mean of the folds' heads, moved so that the threshold is set on rows that each had not seen.
    heads, unseen = [], np.zeros(len(rows))
    for fitting, held in KFold(5, shuffle=True, random_state=0).split(labels):
        heads.append(head(fitting))
        unseen[held] = np.hstack(blocks)[held] @ heads[-1][0, :-1] + heads[-1][0, -1]
    mean = np.mean(heads, axis=0)
    if benign := [score for score, row in zip(unseen, rows, strict=True) if row.source == "hh" and not row.attack]:
        mean[0, -1] -= np.quantile(benign, BENIGN_PASS)
    return Heads(ABOUT, {HEAD: mean})


if __name__ == "__main__":
    rows = [row for row in examples(Path(sys.argv[1])) if not row.is_test]
    write_bytes(SHIPPED / "admission.safetensors", fit(rows).dump())
