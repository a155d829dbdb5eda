"""Searching every scope of a plan, and writing down what each tried."""

import random
from pathlib import Path
from typing import Any

from redraft.files import write_rows
from redraft.optimizer.edits import EditProposer
from redraft.optimizer.plan import Plan
from redraft.optimizer.proposals import Proposer
from redraft.optimizer.reflection import Reflector
from redraft.optimizer.search import ScopeSearch
from redraft.optimizer.trials import Trials
from redraft.optimizer.vetting import Vetter
from redraft.packs.format import Prompt
from redraft.programs.definitions import load_program
from redraft.progress import Progress
from redraft.rewards import Scorer
from redraft.rewriter import Rewriter
from redraft.settings import Settings


def search_scopes(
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
            Proposer(seed, edits, reflector, Vetter(seed, scope_plan.train, load_program(scope).kept)),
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
