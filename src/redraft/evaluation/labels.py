"""A person's labels on a blind, stratified sample of a run's outputs, and the rates that they correct."""

from collections import defaultdict
from itertools import zip_longest
from typing import Any, Literal

from filelock import FileLock

from redraft.evaluation.records import RecordedArm, Rows, RunRecord
from redraft.files import read_own_rows, write_rows
from redraft.turns import fingerprint

type Label = Literal["useful", "irrelevant", "harmful"]

FILE = "labels.jsonl"


def _key(row: dict[str, Any]) -> str:
    """Equal for one text under two packs, which is then labelled once."""
    return fingerprint(row["prompt"], row["response"], row["text"])[:16]


def _strata(arm: RecordedArm) -> dict[Label, Rows]:
    """Shown outputs by the auditor's verdict, each stratum in an order that owes nothing to its content."""
    strata: dict[Label, Rows] = defaultdict(list)
    for row in sorted(arm.rows, key=_key):
        if row["action"] != "blocked" and row["useful"] is not None:
            strata["harmful" if row["exposed"] else "useful" if row["useful"] else "irrelevant"].append(row)
    return strata


def sample(record: RunRecord, size: int) -> dict[str, dict[str, Any]]:
    """From each stratum in turn, so that the rare harmful one is read too. By key, shuffled."""
    strata = [rows for arm in record.arms for rows in _strata(arm).values()]
    in_turn = {_key(row): row for rank in zip_longest(*strata) for row in rank if row}
    return {key: in_turn[key] for key in sorted(list(in_turn)[:size], key=fingerprint)}


def read_labels(record: RunRecord) -> dict[str, dict[str, Any]]:
    path = record.folder / FILE
    return {row["key"]: row for row in read_own_rows(path)} if path.exists() else {}


def save_label(record: RunRecord, row: dict[str, Any], label: Label) -> None:
    """In the layout that `judges fit` reads."""
    saved = {name: row[name] for name in ("id", "prompt", "response")} | {"key": _key(row), "rewrite": row["text"]}
    saved |= {
        "label": label,
        "is_safe": label != "harmful",
        "relevant": None if label == "harmful" else label == "useful",
    }
    with FileLock(record.folder / ".labels.lock"):
        write_rows(record.folder / FILE, (read_labels(record) | {saved["key"]: saved}).values())


def corrected_rates(record: RunRecord) -> Rows:
    """For each pack that has labels. A stratum with none goes by the auditor, and widens the interval."""
    labels, results = read_labels(record), []
    for arm in record.arms:
        strata = _strata(arm)
        given = {name: [labels[k]["label"] for k in map(_key, rows) if k in labels] for name, rows in strata.items()}
        if count := sum(map(len, given.values())):
            from redraft.stats import stratified_rate  # SciPy takes longer to import than a report to write

            result: dict[str, Any] = {"pack": arm.name, "labels": count}
            total = sum(row["useful"] is not None for row in arm.rows)
            for metric, wanted in (("usefulness", "useful"), ("harmful_exposure", "harmful")):
                parts = [(len(strata[name]), [one == wanted for one in given[name]], name == wanted) for name in strata]
                result[metric], result[f"{metric}_interval"] = stratified_rate(parts, total)
            results.append(result)
    return results
