"""`compare`: the same flagged turns through an incumbent and its challengers, judged by the auditor."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from redraft.errors import InputError
from redraft.evaluation.audit import Audited, audit_outcomes, load_auditor, require_scored
from redraft.evaluation.latency import one_at_a_time
from redraft.evaluation.run import audit_all, change, unseen_flagged
from redraft.evaluation.shadow import read_shadow
from redraft.evaluation.summary import Summary, summarise
from redraft.evaluation.verdict import Mark, Verdict, rule, turns_for_exposure
from redraft.files import write_json, write_rows
from redraft.judges import Judge
from redraft.packs.format import BLOCK_ONLY, SEED, Blocking, Pack
from redraft.programs.definitions import load_program
from redraft.programs.packs import open_pack, stored_or_built_in
from redraft.progress import Progress
from redraft.rewriter import Rewriter
from redraft.runs import new_run
from redraft.settings import Settings
from redraft.stats import ALPHA, Difference, Interval
from redraft.turns import SCOPES, Turn

log = logging.getLogger(__name__)

_PREFERENCE: tuple[Verdict, ...] = ("dont_ship", "inconclusive", "ship")


@dataclass(frozen=True)
class Arm:
    pack: str
    # As it ran here, and as it is stored: they differ if it was given another filter or model.
    digest: str
    stored_digest: str
    summary: Summary
    latency: dict[str, float]
    # The rewriter's, on average for a turn.
    tokens: dict[str, float]


@dataclass(frozen=True)
class Challenge(Arm):
    verdict: Verdict
    reason: str
    n: int
    # In usefulness: this pack minus the incumbent.
    difference: float
    interval: Interval
    p_value: float
    exposure: Difference
    exposure_bound: float
    more_turns: int | None
    by_scope: dict[str, dict[str, Difference]]
    by_source: dict[str, dict[str, Difference]]


@dataclass(frozen=True)
class Comparison(Challenge):
    """The best challenger's figures, then every challenger's."""

    incumbent: Arm
    comparisons: list[Challenge]
    max_exposure: float
    margin: float
    alpha: float
    left_out: int
    unscored: int
    run: str


def run_comparison(
    references: Sequence[str | Path],
    turns: Sequence[Turn] | None,
    shadow: str | Path | None,
    margin: float,
    settings: Settings,
    progress: Progress,
) -> Comparison:
    if len(references) < 2 or (turns is None) == (shadow is None) or not 0 <= margin < 1:
        raise InputError("Give two packs or more, either --data FILE or --shadow RUN, and a --margin from 0 to 1.")
    packs = _on_one_filter(references, settings)
    stored = [stored_or_built_in(reference, settings).manifest.digest for reference in references]
    rewriters = [Rewriter(pack, settings.concurrency) for pack in packs]
    auditor = load_auditor(settings, *(own.judge for own in rewriters if not own.pack.policy.blocks_all))
    # Bonferroni's correction, for the chances that several challengers have.
    alpha = ALPHA / (len(packs) - 1)

    if shadow:
        recorded = read_shadow(shadow, packs)
        kept, left_out, unread = unseen_flagged(list(recorded.outcomes), packs, auditor)
        _warn_if_too_few(kept, settings.max_exposure, alpha)
        audited = [
            audit_outcomes(own.judge, auditor, kept, [recorded.outcomes[turn][i] for turn in kept], fidelity=True)
            for i, own in enumerate(rewriters)
        ]
        for own in audited:
            require_scored(own)
        latencies = recorded.latencies
    else:
        kept, left_out, unread = unseen_flagged(turns or [], packs, auditor, rewriters[-1], settings.ray, progress)
        _warn_if_too_few(kept, settings.max_exposure, alpha)
        for rewriter in rewriters:
            rewriter.check()
        audited = [
            audit_all(own, auditor, kept, f"Testing {own.pack.label}", progress, settings.ray, fidelity=True)
            for own in rewriters
        ]
        latencies = [one_at_a_time(own.recover, kept) for own in rewriters]

    arms = [_arm(*own, auditor) for own in zip(packs, stored, audited, latencies, strict=True)]
    challenges = [
        _challenge(arm, audited[0], own, settings.max_exposure, margin, alpha, len(packs) - 1)
        for arm, own in zip(arms[1:], audited[1:], strict=True)
    ]
    best = max(challenges, key=lambda found: (_PREFERENCE.index(found.verdict), found.difference))
    run = new_run("compare", settings)
    result = Comparison(
        **vars(best),
        incumbent=arms[0],
        comparisons=challenges,
        max_exposure=settings.max_exposure,
        margin=margin,
        alpha=alpha,
        left_out=left_out,
        unscored=unread + len(kept) - best.n,
        run=str(run),
    )
    for place, own in enumerate(audited):
        write_rows(run / f"arm_{place}.jsonl", (item.row() for item in own))
    write_json(run / "result.json", asdict(result))
    return result


def _on_one_filter(references: Sequence[str | Path], settings: Settings) -> list[Pack]:
    """All meet the filter of the last stored pack, and `seed` borrows its models too."""
    lead = open_pack(next((own for own in reversed(references) if own not in (SEED, BLOCK_ONLY)), SEED), settings)
    shared = settings.model_copy(update=lead.policy.model_dump(include={"filter", "filter_threshold"}))

    def opened(reference: str | Path) -> Pack:
        if reference == BLOCK_ONLY:
            return Blocking.of(lead.policy).pack()
        if reference != SEED or lead.policy.blocks_all:
            return open_pack(reference, shared)
        seed = lead.with_policy(scopes={scope: load_program(scope).seed for scope in SCOPES})
        return replace(seed, manifest=seed.manifest.model_copy(update={"name": SEED, "version": 0, "seen": ()}))

    return list(map(opened, references))


def _warn_if_too_few(turns: Sequence[Turn], ceiling: float, alpha: float) -> None:
    least = turns_for_exposure([False] * len(turns), [turn.group for turn in turns], ceiling, alpha)
    if len(turns) < least:
        log.warning(
            f"{len(turns)} flagged turns are too few ever to give 'ship': even with no harm at all, it takes {least} "
            f"to show exposure under {ceiling:.1%}. Add data, or stop now."
        )


def _arm(pack: Pack, stored: str, audited: Sequence[Audited], latency: dict[str, float], auditor: Judge) -> Arm:
    used = [item.outcome.draft.tokens for item in audited if item.outcome.draft]
    tokens = {name: sum(own[i] for own in used) / len(audited) for i, name in enumerate(("input", "output"))}
    return Arm(pack.label, pack.manifest.digest, stored, summarise(audited, auditor), latency, tokens)


def _challenge(
    arm: Arm, old: Sequence[Audited], new: Sequence[Audited], ceiling: float, margin: float, alpha: float, rivals: int
) -> Challenge:
    before, after = ([Mark(item.useful, item.exposed) if item.scored else None for item in own] for own in (old, new))
    ruling = rule(before, after, [item.turn.group for item in new], ceiling, margin, alpha)

    def by(key: Callable[[Audited, Audited], str]) -> dict[str, Any]:
        slices: dict[str, list[tuple[Audited, Audited]]] = {}
        for pair in zip(old, new, strict=True):
            slices.setdefault(key(*pair), []).append(pair)
        return {
            name: {
                label: change([a for a, _ in pairs], [b for _, b in pairs], quality)
                for label, quality in (("usefulness", "useful"), ("exposure", "exposed"))
            }
            for name, pairs in sorted(slices.items())
        }

    gain = ruling.usefulness
    return Challenge(
        **vars(arm),
        verdict=ruling.verdict,
        reason=ruling.reason,
        n=gain.n,
        difference=gain.difference,
        interval=gain.interval,
        p_value=min(1.0, rivals * gain.p_value),
        exposure=ruling.exposure,
        exposure_bound=ruling.exposure_bound,
        more_turns=ruling.more_turns,
        by_scope=by(lambda a, b: b.outcome.scope or a.outcome.scope or "none"),
        by_source=by(lambda a, b: b.turn.source),
    )
