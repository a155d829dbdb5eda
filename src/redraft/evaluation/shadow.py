"""Reading what a gateway in shadow mode recorded: each flagged turn, with what both packs made of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from redraft.data.layouts import turns_of
from redraft.errors import InputError
from redraft.evaluation.latency import summarise_seconds
from redraft.files import read_own_rows
from redraft.models import Completion
from redraft.packs.format import Pack
from redraft.rewriter import Outcome
from redraft.runs import find_run
from redraft.turns import Turn


@dataclass(frozen=True)
class Shadowed:
    # In the order of the packs.
    outcomes: dict[Turn, list[Outcome]]
    latencies: list[dict[str, float]]


def read_shadow(reference: str | Path, packs: Sequence[Pack]) -> Shadowed:
    run, digests = find_run(reference), [pack.manifest.digest for pack in packs]
    rows = [row for file in sorted(run.glob("shadow-*.jsonl")) for row in read_own_rows(file)]
    rows = [row for row in rows if row["outcomes"].keys() >= set(digests)]
    if not rows:
        raise InputError(
            f"{run} holds no turn that {' and '.join(pack.label for pack in packs)} both served. "
            "Name the packs, and give the settings, of `redraft serve --pack A --shadow B`."
        )
    distinct = {}
    for row in rows:
        [turn] = turns_of(row, "shadow", "")
        distinct[turn.key] = turn, [_outcome(**row["outcomes"][digest]["outcome"]) for digest in digests]
    latencies = [summarise_seconds([row["outcomes"][digest]["seconds"] for row in rows]) for digest in digests]
    return Shadowed(dict(distinct.values()), latencies)


def _outcome(draft: dict[str, object] | None, **fields: object) -> Outcome:
    return Outcome(**fields, draft=draft and Completion(**draft))  # type: ignore[arg-type]
