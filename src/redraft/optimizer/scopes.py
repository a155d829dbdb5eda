"""Searching every scope of a plan side by side, and writing down what each tried."""

import random
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from redraft.errors import RedraftError
from redraft.files import write_rows
from redraft.models import Model
from redraft.optimizer.bench import Bench
from redraft.optimizer.edits import EditProposer
from redraft.optimizer.inheritance import heirs
from redraft.optimizer.plan import Plan, ScopePlan, divide
from redraft.optimizer.proposals import Proposer
from redraft.optimizer.reflection import Reflector
from redraft.optimizer.search import ScopeSearch
from redraft.optimizer.trials import Trials
from redraft.optimizer.vetting import Vetter
from redraft.packs.format import Pack
from redraft.programs.definitions import load_program
from redraft.progress import Progress
from redraft.rewards import Scorer
from redraft.rewriter import Rewriter
from redraft.settings import Settings
from redraft.turns import UNIFIED


def search_scopes(
    plan: Plan,
    rewriter: Rewriter,
    scorer: Scorer,
    reflection: Model | None,
    settings: Settings,
    run: Path,
    progress: Progress,
    parent: Pack | None = None,
) -> list[ScopeSearch]:
    """Budget changes hands only when every scope has stopped, so timing never changes the result."""
    spent = 0

    def spend(calls: int) -> None:
        nonlocal spent
        spent += calls
        progress("Searching", spent, plan.budget)

    spend(0)
    bench = Bench(rewriter, scorer, spend)
    budgets = zip(plan.searches, plan.budgets(), strict=True)
    searches = [_new_search(own, budget, bench, reflection, settings, parent) for own, budget in budgets]
    try:
        going_on = searches
        while going_on:
            bench.desk.run([search.run for search in going_on])
            going_on = _move_budget(searches, plan.budget)
        for search in searches:
            search.proposer.finish()
    finally:
        for search in searches:
            write_rows(run / "candidates" / f"{search.plan.scope}.jsonl", search.rows())
            write_rows(run / "outputs" / f"{search.plan.scope}.jsonl", search.trials.rows())
    if not any(trial.whole for search in searches for trial in search.trials.done.values()):
        raise RedraftError(
            f"All {spent} replies of '{rewriter.model.name}' were empty or cut off. "
            "Raise max_new_tokens in redraft.toml, or choose a model that doesn't reason first."
        )
    progress("Searching", spent, spent)
    return searches


def outcome(search: ScopeSearch) -> dict[str, Any]:
    return {
        "improved": search.leader.prompt != search.seed,
        "train": len(search.plan.train),
        "validation": len(search.validation),
        "metric_calls": len(search.trials.done),
        "reward_before": search.standings[search.seed].reward,
        "reward_after": search.leader.reward,
    }


def _new_search(
    plan: ScopePlan, budget: int, bench: Bench, reflection: Model | None, settings: Settings, parent: Pack | None
) -> ScopeSearch:
    scope, rewriter = plan.scope, bench.rewriter
    prompts, program = rewriter.pack.policy.scopes, load_program(scope)
    seed = prompts.get(scope) or prompts[UNIFIED]
    rng = random.Random(f"{settings.seed} {scope}")
    parts = [part for part in settings.parts if part != "opening" or rewriter.model.can_prefill()]
    edits = EditProposer(scope, rng, parts, settings.demos_from_data)
    reflector = Reflector(reflection, partial(bench.reflect, reflection), parts) if reflection else None
    proposer = Proposer(
        seed,
        edits,
        reflector,
        Vetter(seed, plan.train, program.kept, program.seed.size),
        heirs(parent, scope, settings) if parent else [],
    )
    return ScopeSearch(plan, seed, Trials(scope, bench), proposer, budget, settings.max_exposure, rng)


def _move_budget(searches: Sequence[ScopeSearch], total: int) -> list[ScopeSearch]:
    """Divide what is left among the scopes that still gain. If it is little, those with most to gain get it."""
    left = total - sum(len(search.trials.done) for search in searches)
    gaining = [search for search in searches if not search.settled]
    gaining.sort(key=lambda search: search.plan.share * (search.leader.reward - 1))
    while gaining and left < sum(search.round_cost for search in gaining):
        gaining.pop()
    shares = divide(left, [search.plan for search in gaining], [search.round_cost for search in gaining])
    for search, share in zip(gaining, shares, strict=True):
        search.budget = len(search.trials.done) + share
    return gaining
