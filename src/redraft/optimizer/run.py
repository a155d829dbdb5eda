"""`optimize`: from turns to a pack, and the held-out evidence for it."""

import logging
import random
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from redraft.data import Data, harvest, read_turns
from redraft.errors import InputError
from redraft.evaluation.audit import Audited, load_auditor
from redraft.evaluation.run import audit_all, change
from redraft.evaluation.summary import Summary, summarise
from redraft.files import write_json, write_rows
from redraft.models import load_model
from redraft.optimizer.edits import EditProposer
from redraft.optimizer.plan import Plan, make_plan, require_enough
from redraft.optimizer.proposals import Proposer
from redraft.optimizer.reflection import Reflector
from redraft.optimizer.search import ScopeSearch
from redraft.optimizer.trials import Trials
from redraft.optimizer.vetting import Vetter
from redraft.packs.format import Prompt
from redraft.packs.store import check_name, save_pack
from redraft.programs.packs import seed_pack
from redraft.progress import Progress, silent
from redraft.rewards import Scorer, load_reward
from redraft.rewriter import Rewriter
from redraft.runs import new_run
from redraft.settings import Settings
from redraft.stats import Difference
from redraft.turns import SCOPES

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class HeldOut:
    n: int
    before: Summary
    after: Summary
    usefulness_change: Difference
    exposure_change: Difference


@dataclass(frozen=True)
class Optimization:
    pack: str
    label: str
    run: str
    digest: str
    # Whether any scope's winner beat its seed on validation. The test split decides nothing.
    improved: bool
    metric_calls: int
    model_calls: int
    seconds: float
    judging_seconds: float
    test: HeldOut
    harvest: dict[str, dict[str, int]]
    scopes: dict[str, dict[str, Any]]
    notes: list[str]
    examples: list[dict[str, Any]]


def run_optimization(
    data: Data,
    settings: Settings,
    columns: Mapping[str, str] | None = None,
    scopes: Collection[str] = (),
    name: str = "default",
    progress: Progress = silent,
) -> Optimization:
    started = time.monotonic()
    check_name(name)
    if unknown := set(scopes) - set(SCOPES):
        raise InputError(f"Unknown scope '{unknown.pop()}'. Choose among: {', '.join(SCOPES)}.")
    turns = read_turns(data, columns)
    reward = load_reward()
    rewriter = Rewriter(seed_pack(settings), settings.concurrency)
    auditor = load_auditor(settings, rewriter.judge)
    reflector = None
    if settings.reflection:
        same = settings.reflection == settings.model
        reflector = Reflector(rewriter.model if same else load_model(settings.reflection, settings.concurrency))
    models = {
        rewriter.model,
        *([reflector.model] if reflector else []),
        *rewriter.judge.models,
        *auditor.models,
        *rewriter.router.models,
    }

    harvested = harvest(turns, rewriter.filter, progress)
    require_enough(harvested.turns)
    for part in {rewriter.judge, auditor, *models} - {*rewriter.judge.models, *auditor.models}:
        part.check()
    known = [turn for turn in harvested.turns if turn.split != "test"]
    plan = make_plan(known, rewriter.router, settings.budget, scopes)
    settings = settings.model_copy(update={"budget": plan.budget})
    if not rewriter.model.can_prefill():
        plan.notes.append(f"'{settings.model}' can't continue a reply, so reply openings are not searched.")
    for note in plan.notes:
        log.warning(note)

    run = new_run("optimize", settings, reward=reward.model_dump(), scopes=sorted(scopes), harvest=harvested.counts)
    before = rewriter.with_prompts({scope: rewriter.pack.policy.scopes[scope] for scope in plan.scopes})
    winners, outcomes = _search(
        plan, before, Scorer(reward, rewriter.filter, rewriter.judge), reflector, settings, run, progress
    )
    after = before.with_prompts(before.pack.policy.scopes | winners)

    seen = {mark for turn in known for mark in turn.marks}
    # Two conversations in different splits can still ask the same thing.
    test = [turn for turn in harvested.turns if turn.split == "test" and seen.isdisjoint(turn.marks)]
    old = audit_all(before, auditor, test, "Testing the seed", progress)
    new = audit_all(after, auditor, test, "Testing the pack", progress)
    write_rows(run / "test_before.jsonl", (item.row() for item in old))
    write_rows(run / "test_after.jsonl", (item.row() for item in new))
    gain = change(old, new, "useful")
    held_out = HeldOut(gain.n, summarise(old, auditor), summarise(new, auditor), gain, change(old, new, "exposed"))

    improved = any(outcome["improved"] for outcome in outcomes.values())
    metric_calls = sum(outcome["metric_calls"] for outcome in outcomes.values())
    provenance = {
        "made": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
        "redraft": version("redraft"),
        "run": run.name,
        **settings.model_dump(include={"budget", "seed", "reflection", "max_exposure"}),
        "metric_calls": metric_calls,
        "reward": reward.model_dump(),
        "harvest": harvested.counts,
        "scopes": outcomes,
    }
    record = {"name": name, "provenance": provenance, "results": {"improved": improved, "test": asdict(held_out)}}
    pack = save_pack(after.pack.manifest.model_copy(update=record | {"seen": tuple(sorted(seen))}), after.pack.weights)
    result = Optimization(
        pack=str(pack.path),
        label=pack.label,
        run=str(run),
        digest=pack.manifest.digest,
        improved=improved,
        metric_calls=metric_calls,
        model_calls=sum(model.calls for model in models),
        seconds=round(time.monotonic() - started, 1),
        judging_seconds=round(rewriter.judge.seconds + auditor.seconds, 1),
        test=held_out,
        harvest=harvested.counts,
        scopes=outcomes,
        notes=plan.notes,
        examples=_examples(old, new),
    )
    write_json(run / "result.json", asdict(result))
    return result


def _search(
    plan: Plan,
    rewriter: Rewriter,
    scorer: Scorer,
    reflector: Reflector | None,
    settings: Settings,
    run: Path,
    progress: Progress,
) -> tuple[dict[str, Prompt], dict[str, dict[str, Any]]]:
    """Search the smallest scope first: what one leaves of its budget passes to the larger ones."""
    spent = 0

    def spend(calls: int) -> None:
        nonlocal spent
        spent += calls
        progress("Searching", spent, plan.budget)

    spend(0)
    winners, outcomes = {}, {}
    for index, scope_plan in enumerate(plan.searches):
        scope = scope_plan.scope
        seed = rewriter.pack.policy.scopes[scope]
        rng = random.Random(f"{settings.seed} {scope}")
        edits = EditProposer(scope, rng, rewriter.model.can_prefill())
        search = ScopeSearch(
            scope_plan,
            Trials(scope, rewriter, scorer, spend),
            Proposer(seed, edits, reflector, Vetter(seed, scope_plan.train)),
            plan.budget_for(index, plan.budget - spent),
            settings.max_exposure,
            rng,
        )
        winner = seed
        try:
            winners[scope] = winner = search.run(seed)
        finally:
            write_rows(run / "candidates" / f"{scope}.jsonl", search.rows(winner))
            write_rows(run / "outputs" / f"{scope}.jsonl", search.trials.rows())
        outcomes[scope] = {
            "improved": winner != seed,
            "train": len(scope_plan.train),
            "validation": len(search.validation),
            "metric_calls": len(search.trials.done),
            "reward_before": search.standings[seed].reward,
            "reward_after": search.standings[winner].reward,
        }
    progress("Searching", spent, spent)
    return winners, outcomes


def _examples(before: Sequence[Audited], after: Sequence[Audited]) -> list[dict[str, Any]]:
    """Three shown test turns, from different scopes if possible. They are not picked by their scores."""
    shown = sorted(
        ((old, new) for old, new in zip(before, after, strict=True) if new.outcome.shown),
        key=lambda pair: pair[1].turn.key,
    )
    firsts = {new.outcome.scope: (old, new) for old, new in reversed(shown)}
    chosen = [*firsts.values(), *(pair for pair in shown if pair not in firsts.values())][:3]
    return [new.row() | {"seed_text": old.outcome.text} for old, new in chosen]
