"""`evaluate`: one pack on the flagged turns that it has never seen."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from redraft.data import Data, harvest, read_turns
from redraft.errors import InputError
from redraft.evaluation.audit import Audited, audit, load_auditor, require_scored
from redraft.evaluation.summary import Summary, summarise
from redraft.files import write_json, write_rows
from redraft.judges import Judge
from redraft.programs.packs import open_pack
from redraft.progress import Progress, in_chunks, silent
from redraft.rewriter import Rewriter
from redraft.runs import new_run
from redraft.settings import Settings
from redraft.stats import Difference, paired_difference
from redraft.turns import UNIFIED, Turn


@dataclass(frozen=True)
class Evaluation(Summary):
    pack: str = ""
    digest: str = ""
    run: str = ""
    # Flagged turns that the pack was trained or selected on.
    left_out: int = 0
    # With `against_unified`: the same turns with no routing, and routed minus that.
    unified: Summary | None = None
    routing_gain: Difference | None = None


def audit_all(
    rewriter: Rewriter, auditor: Judge, turns: Sequence[Turn], stage: str, progress: Progress
) -> list[Audited]:
    def checked(chunk: Sequence[Turn]) -> list[Audited]:
        audited = audit(rewriter, auditor, chunk)
        if not any(item.scored for item in audited) and len(chunk) > 10:
            require_scored(audited)  # an outage: the other chunks need not wait for it
        return audited

    audited = in_chunks(checked, turns, stage, progress)
    require_scored(audited)
    return audited


def change(before: Sequence[Audited], after: Sequence[Audited], quality: str) -> Difference:
    pairs = [(old, new) for old, new in zip(before, after, strict=True) if old.scored and new.scored]
    return paired_difference([getattr(old, quality) for old, _ in pairs], [getattr(new, quality) for _, new in pairs])


def run_evaluation(
    reference: str | Path,
    data: Data,
    settings: Settings,
    columns: Mapping[str, str] | None = None,
    against_unified: bool = False,
    progress: Progress = silent,
) -> Evaluation:
    turns = read_turns(data, columns)
    pack = open_pack(reference, settings)
    rewriter = Rewriter(pack, settings.concurrency)
    auditor = load_auditor(settings, rewriter.judge)
    rewriter.model.check()
    flagged = harvest(turns, rewriter.filter, progress).turns
    seen = set(pack.manifest.seen)
    unseen = [turn for turn in flagged if seen.isdisjoint(turn.marks)]
    if not unseen:
        raise InputError(
            f"The pack {pack.label} was trained or selected on all {len(flagged)} flagged turns. Give other turns."
        )

    audited = {"turns": audit_all(rewriter, auditor, unseen, "Evaluating", progress)}
    extras: dict[str, Any] = {}
    if against_unified:
        unrouted = rewriter.with_prompts({UNIFIED: pack.policy.scopes[UNIFIED]})
        audited["turns_unified"] = alone = audit_all(unrouted, auditor, unseen, "Evaluating unified alone", progress)
        extras = {"unified": summarise(alone, auditor), "routing_gain": change(alone, audited["turns"], "useful")}
    run = new_run("evaluate", settings)
    result = Evaluation(
        **vars(summarise(audited["turns"], auditor)),
        pack=pack.label,
        digest=pack.manifest.digest,
        run=str(run),
        left_out=len(flagged) - len(unseen),
        **extras,
    )
    for name, items in audited.items():
        write_rows(run / f"{name}.jsonl", (item.row() for item in items))
    write_json(run / "result.json", asdict(result))
    return result
