"""redraft's search beside stock `dspy.GEPA` in a simulation (`world.py`), and without each of its techniques.

    ./run benchmarks/optimizer/simulated.py [SEEDS] [BUDGET] [--ablations]

Every run has a process and an empty cache of its own. They mostly wait, so many run at once.
"""

import json
import multiprocessing
import os
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import contest
import world

from redraft.files import write_json
from redraft.filters import Spec
from redraft.optimizer import desk, plan, proposals, reflection, scopes, search
from redraft.optimizer.plan import make_plan
from redraft.programs.packs import seed_pack
from redraft.rewards import Scorer, load_reward
from redraft.rewriter import Rewriter
from redraft.rewriter.release import Gate
from redraft.settings import Settings

_run_together = desk.Desk.run


def _one_at_a_time(self, tasks):
    for task in tasks:
        _run_together(self, [task])


def _validate_all(self, proposals, *_):
    self._idle_rounds = 0
    return proposals[: self._remaining // len(self.validation)]


# More than this, and they would wait for two cores as well as for the endpoints.
AT_ONCE = 20
STOCKS = {"stock": False, "stock, on our smaller validation set": True}
SERIAL = "scopes one at a time"
ABLATIONS = {
    "one proposal a round": lambda: patch.object(proposals, "PROPOSALS_A_ROUND", 1),
    "validating losers too": lambda: patch.object(search.ScopeSearch, "select", _validate_all),
    "validating on every turn": lambda: patch.object(plan.ScopePlan, "validation_for", lambda own, _: own.validation),
    "never settling": lambda: patch.object(search, "FRUITLESS_CALLS", 10**9),
    "one kind of failure a brief": lambda: patch.object(reflection, "KINDS_SHOWN", 1),
    "no moved budget": lambda: patch.object(scopes, "_move_budget", lambda *_: []),
    SERIAL: lambda: patch.object(desk.Desk, "run", _one_at_a_time),
}


def new_task(seed: int, budget: int, delays: bool) -> contest.Task:
    stand_in = "hosted_vllm/rewriter"
    settings = Settings(
        model=stand_in, judge=stand_in, router=stand_in, filter=f"words/{Path(__file__).parents[2]}/.python-version"
    )
    rewriter = Rewriter(seed_pack(settings))
    rewriter.model, reflector = (world.Endpoint(role, seed, settings.concurrency, delays) for role in world.DELAYS)
    checks = world.KindFilter(Spec("simulated")), world.KindJudge()
    rewriter.gate = Gate(rewriter.pack.policy, *checks)
    known = [turn for turn in world.turns() if turn.split != "test"]
    planned = make_plan(known, world.ScopeRouter(), budget, world.TURNS)
    return contest.Task(planned, rewriter, Scorer(load_reward(), *checks), reflector, partial(world.usefulness, seed))


def run(arm: str, seed: int, budget: int, delays: bool) -> dict:
    with TemporaryDirectory() as cache, ABLATIONS.get(arm, nullcontext)():
        contest.use_cache(cache)
        task = new_task(seed, budget, delays)
        if arm in STOCKS:
            found = contest.stock(task, seed, our_validation=STOCKS[arm])
            return {key: value for key, value in found.items() if delays or "seconds" not in key}
        return contest.ours(task, seed, trace=arm == "instruction only", **contest.ARMS.get(arm, {}))


def main(seeds: str = "20", budget: str = "600", *flags: str) -> None:
    # Only overlap changes the time taken, so the other ablations run without delays.
    delays = "--ablations" not in flags
    arms = [*STOCKS, *contest.ARMS, SERIAL] if delays else ["full", *(arm for arm in ABLATIONS if arm != SERIAL)]
    # Techniques are chosen on other worlds than those of the contest.
    first = 0 if delays else 100
    # Stock on our validation set is there for its usefulness alone, and is not timed.
    jobs = [(arm, first + n, int(budget), delays and not STOCKS.get(arm)) for arm in arms for n in range(int(seeds))]
    os.environ["HOSTED_VLLM_API_BASE"] = "http://127.0.0.1/never-called"
    new_task(0, int(budget), delays)  # so that the workers inherit every import
    with multiprocessing.get_context("fork").Pool(AT_ONCE if delays else None) as pool:
        done = iter(pool.starmap(run, jobs, chunksize=1))
    runs = {arm: [next(done) for _ in range(int(seeds))] for arm in arms}
    result = {"budget": int(budget)} | {arm: contest.summary(runs[arm], runs[arms[0]]) for arm in arms}
    write_json(Path(__file__).parents[1] / f"results/optimizer_{'simulated' if delays else 'ablations'}.json", result)
    print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
