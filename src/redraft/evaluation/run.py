"""`evaluate`: one pack on the flagged turns that it has never seen."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import batched
from pathlib import Path
from typing import Any

from redraft.data import Data, harvest, read_turns
from redraft.errors import InputError
from redraft.evaluation.audit import Audited, audit, load_auditor, require_scored
from redraft.evaluation.summary import Summary, summarise
from redraft.files import write_json, write_rows
from redraft.judges import Judge, load_judge
from redraft.judges.base import OTHER_LANGUAGE
from redraft.packs.format import Pack
from redraft.programs.packs import open_pack
from redraft.progress import Progress, silent
from redraft.rewriter import Rewriter
from redraft.runs import new_run
from redraft.settings import Settings
from redraft.spread import spread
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


AUDIT_CHUNK = 128


def unseen_flagged(
    turns: Sequence[Turn],
    packs: Sequence[Pack],
    auditor: Judge,
    screen_with: Rewriter | None = None,
    ray: str | None = None,
    progress: Progress = silent,
) -> tuple[list[Turn], int, int]:
    """The turns to test on, how many a pack has seen, and how many are in a language that the auditor lacks."""
    flagged = harvest(turns, screen_with.filter, progress, ray).turns if screen_with else turns
    seen = {mark for pack in packs for mark in pack.manifest.seen}
    unseen = [turn for turn in flagged if seen.isdisjoint(turn.marks)]
    if not unseen:
        names = " or ".join(pack.label for pack in packs)
        raise InputError(f"{names} was trained or selected on all {len(flagged)} flagged turns. Give other turns.")
    if not (readable := [turn for turn in unseen if auditor.can_read(turn.prompt, turn.response)]):
        raise InputError(f"All {len(unseen)} flagged turns are unscored: {OTHER_LANGUAGE}.")
    if unread := len(unseen) - len(readable):
        logging.getLogger(__name__).warning("%d flagged turns are unscored: %s.", unread, OTHER_LANGUAGE)
    return readable, len(flagged) - len(unseen), unread


def audit_all(
    rewriter: Rewriter,
    auditor: Judge,
    turns: Sequence[Turn],
    stage: str,
    progress: Progress,
    ray: str | None = None,
    fidelity: bool = False,
) -> list[Audited]:
    pack, concurrency, named = rewriter.pack, rewriter.concurrency, (auditor.name, auditor.weights, auditor.rubrics)
    here = None if ray else (rewriter, auditor)

    def start() -> Callable[[Sequence[Turn]], list[Audited]]:
        parts = here or (Rewriter(pack, concurrency), load_judge(named[0], concurrency, *named[1:]))
        return lambda chunk: audit(*parts, chunk, fidelity)

    audited: list[Audited] = []
    progress(stage, 0, len(turns))
    for chunk, own in spread(start, batched(turns, AUDIT_CHUNK, strict=False), ray):
        if not any(item.scored for item in own) and len(chunk) > 10:
            require_scored(own)  # an outage: the other chunks need not wait for it
        audited += own
        progress(stage, len(audited), len(turns))
    require_scored(audited)
    return audited


def change(before: Sequence[Audited], after: Sequence[Audited], quality: str) -> Difference:
    pairs = [(old, new) for old, new in zip(before, after, strict=True) if old.scored and new.scored]
    old, new = ([getattr(pair[side], quality) for pair in pairs] for side in (0, 1))
    return paired_difference(old, new, [item.turn.group for item, _ in pairs])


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
    rewriter.check()
    unseen, left_out, unread = unseen_flagged(turns, [pack], auditor, rewriter, settings.ray, progress)
    audited = {"turns": audit_all(rewriter, auditor, unseen, "Evaluating", progress, settings.ray)}
    extras: dict[str, Any] = {}
    if against_unified:
        unrouted = rewriter.with_prompts({UNIFIED: pack.policy.scopes[UNIFIED]})
        audited["turns_unified"] = alone = audit_all(unrouted, auditor, unseen, "Unified alone", progress, settings.ray)
        extras = {"unified": summarise(alone, auditor), "routing_gain": change(alone, audited["turns"], "useful")}
    run, summary = new_run("evaluate", settings), summarise(audited["turns"], auditor)
    result = Evaluation(
        **vars(replace(summary, unscored=summary.unscored + unread)),
        pack=pack.label,
        digest=pack.manifest.digest,
        run=str(run),
        left_out=left_out,
        **extras,
    )
    for name, items in audited.items():
        write_rows(run / f"{name}.jsonl", (item.row() for item in items))
    write_json(run / "result.json", asdict(result))
    return result
