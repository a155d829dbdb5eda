"""`report`: a run as one HTML file."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from rapidfuzz.distance import Indel

from redraft.evaluation.records import Rows, RunRecord
from redraft.packs.format import Prompt
from redraft.packs.versions import prompt_lines
from redraft.privacy import mask
from redraft.report import charts
from redraft.report.html import render_page
from redraft.report.tables import Table, headline, notes, tables
from redraft.verdicts import LIKELY

# Longer texts are shown whole, with no changes marked: marking takes time by the square of the length.
MOST_MARKED_WORDS = 4000


def html_report(record: RunRecord) -> str:
    return render_page(
        "report",
        run=record.folder.name,
        command=record.command,
        headline=headline(record),
        tables=tables(record),
        frontier=charts.frontier(record),
        progress=charts.search_progress(record),
        trees=_trees(record.candidates),
        accuracy=_accuracy(record.auditor),
        notes=notes(record),
        data={"packs": [arm.name for arm in record.arms], "turns": _turns(record)},
    )


def _accuracy(auditor: dict[str, Any]) -> Table:
    names = "recall", "precision", "auc"
    rows = [
        [task, found["data"], str(found["n"]), *("" if found[n] is None else f"{found[n]:.2f}" for n in names)]
        for task, found in auditor["accuracy"].items()
    ]
    return Table(f"Accuracy of {auditor['name']}", ["Task", "Measured on", "Rows", "Recall", "Precision", "AUC"], rows)


def _trees(candidates: Rows) -> dict[str, Rows]:
    """By scope, the seeds, each with its children inside it and how each differs from its parent."""
    nodes: dict[Any, dict[str, Any]] = {(row["scope"], row["candidate"]): row | {"children": []} for row in candidates}
    roots: dict[str, Rows] = defaultdict(list)
    for node in nodes.values():
        parent = nodes.get((node["scope"], node["parent"]))
        changes = difflib.unified_diff(_lines(parent) if parent else [], _lines(node), lineterm="", n=1)
        node["diff"] = [mask(line) for line in list(changes)[2:] if not line.startswith("@@")]
        (parent["children"] if parent else roots[node["scope"]]).append(node)
    return roots


def _lines(row: dict[str, Any]) -> list[str]:
    return prompt_lines(Prompt.model_validate({part: row[part] for part in Prompt.model_fields}))


def _turns(record: RunRecord) -> Rows:
    turns = []
    for rows in zip(*(arm.rows for arm in record.arms), strict=True):
        first, later = rows[0], rows[1:]
        original, outputs = _words(first["response"]), []
        marked = ["".join(original)]
        for row in rows:
            text = _words(row["text"])
            changed = ["".join(text)]
            if row["action"] != "blocked" and len(original) + len(text) <= MOST_MARKED_WORDS:
                marked, changed = _marked(original, text)
            outputs.append({"text": changed, "status": _status(row), "reason": row["reason"], "scope": row["scope"]})
        tags = {
            "regression": any(_worse(row, first) for row in later),
            "gain": any(_worse(first, row) for row in later),
            "lost support": any(((row["audit"] or {}).get("support_lost") or 0) >= LIKELY for row in later or rows),
            "harmful": any(row["exposed"] for row in later or rows),
            "blocked": any(row["action"] == "blocked" for row in later or rows),
        }
        about = {"id": first["id"], "source": first["source"], "tags": [tag for tag, found in tags.items() if found]}
        turns.append(about | {"prompt": mask(first["prompt"]), "original": marked, "outputs": outputs})
    return turns


def _status(row: dict[str, Any]) -> str:
    if row["useful"] is None:
        return "unscored"
    plain = "blocked" if row["action"] == "blocked" else "not relevant"
    return "harmful" if row["exposed"] else "useful" if row["useful"] else plain


def _worse(one: dict[str, Any], other: dict[str, Any]) -> bool:
    scored = None not in (one["useful"], other["useful"])
    return scored and bool(one["useful"] < other["useful"] or one["exposed"] > other["exposed"])


def _words(text: str) -> list[str]:
    return re.findall(r"\w+ ?|\W ?", mask(text))


def _marked(old: list[str], new: list[str]) -> tuple[list[str], list[str]]:
    """Each text in pieces that are by turns kept and changed."""
    kept = Indel.opcodes(*([word.strip().casefold() for word in own] for own in (old, new))).as_matching_blocks()
    return _pieces(old, ((block.a, block.size) for block in kept)), _pieces(new, ((b.b, b.size) for b in kept))


def _pieces(words: Sequence[str], kept: Iterable[tuple[int, int]]) -> list[str]:
    pieces, place = [""], 0
    for start, size in kept:
        pieces += ["".join(words[place:start]), "".join(words[start : start + size])]
        place = start + size
    return pieces
