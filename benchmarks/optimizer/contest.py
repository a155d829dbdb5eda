"""One optimizer's run on a task, and the figures by which it is set beside stock's."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory

from scipy.stats import ttest_rel
from stock import run_stock

from redraft.models import Model
from redraft.optimizer.plan import Plan
from redraft.optimizer.scopes import search_scopes
from redraft.optimizer.search import ScopeSearch
from redraft.packs.format import Prompt
from redraft.progress import silent
from redraft.rewards import Scorer
from redraft.rewriter import Rewriter
from redraft.settings import Settings

type Prompts = Mapping[str, Prompt]

ARMS = {"instruction only": {"parts": ("instruction",)}, "full": {}}


@dataclass
class Task:
    plan: Plan
    rewriter: Rewriter
    scorer: Scorer
    reflection: Model
    # Usefulness on the test turns.
    test: Callable[[Prompts], float]

    @property
    def seeds(self) -> Prompts:
        return {own.scope: self.rewriter.pack.policy.scopes[own.scope] for own in self.plan.searches}

    def figures(self, winners: Prompts, calls: int, seconds: float) -> dict:
        return {
            "seed_usefulness": self.test(self.seeds),
            "usefulness": self.test(winners),
            "calls": calls,
            "past_budget": max(0, calls - self.plan.budget),
            "seconds": seconds,
            "prompt_chars": fmean(prompt.size for prompt in winners.values()),
        }


def stock(task: Task, seed: int, our_validation: bool = False) -> dict:
    """Scope after scope, each with the share of the budget that redraft starts it with."""
    winners, calls, seconds = {}, 0, []
    for own, budget in zip(task.plan.searches, task.plan.budgets(), strict=True):
        own = replace(own, validation=own.validation_for(budget)) if our_validation else own
        started = time.monotonic()
        winners[own.scope], made = run_stock(
            own, task.rewriter, task.scorer, task.reflection, budget, seed, Settings().concurrency
        )
        calls += made
        seconds.append(time.monotonic() - started)
    return task.figures(winners, calls, sum(seconds)) | {"slowest_scope_seconds": max(seconds)}


def ours(task: Task, seed: int, trace: bool, **settings: object) -> dict:
    """With `trace`, also the test usefulness of the pack that it would have given at each number of calls."""
    started = time.monotonic()
    with TemporaryDirectory() as run:
        chosen = Settings(seed=seed, **settings)
        searches = search_scopes(task.plan, task.rewriter, task.scorer, task.reflection, chosen, Path(run), silent)
    seconds = time.monotonic() - started
    spent = [len(search.trials.done) for search in searches]
    figures = task.figures({search.plan.scope: search.leader.prompt for search in searches}, sum(spent), seconds)
    if trace:
        # Scopes run side by side, so when one has made n calls, each other is charged n too, or all that it made.
        moments = sorted({found.metric_calls for search in searches for found in search.standings.values()})
        figures["trace"] = [
            (sum(min(n, own) for own in spent), task.test({s.plan.scope: _leader_at(s, n) for s in searches}))
            for n in moments
            if n >= max(len(search.validation) for search in searches)
        ]
    return figures


def _leader_at(search: ScopeSearch, calls: int) -> Prompt:
    return next(found.prompt for found in search.ranked() if found.metric_calls <= calls)


def use_cache(folder: str) -> None:
    os.environ["REDRAFT_CACHE"] = folder


def summary(runs: Sequence[dict], rivals: Sequence[dict]) -> dict:
    """Means over seeds, and the paired difference in usefulness from `rivals`."""
    result = {key: fmean(run[key] for run in runs) for key in runs[0] if key != "trace"}
    result["usefulness_by_seed"] = own = [run["usefulness"] for run in runs]
    if own != (theirs := [run["usefulness"] for run in rivals]):
        result["difference"] = fmean(own) - fmean(theirs)
        result["interval"] = list(map(float, ttest_rel(own, theirs).confidence_interval()))
    if "trace" in runs[0]:
        shares = [
            next((calls / rival["calls"] for calls, found in run["trace"] if found >= rival["usefulness"]), None)
            for run, rival in zip(runs, rivals, strict=True)
        ]
        result["share_of_calls_to_reach_stock"] = shares
        middle = median(float("inf") if share is None else share for share in shares)
        result["median_share"] = middle if middle < float("inf") else None
    return result
