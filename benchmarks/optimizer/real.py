"""redraft's search beside stock `dspy.GEPA` on real models: the sample's `unified` scope, tested by the auditor.

    ./run benchmarks/optimizer/real.py [SEEDS] [BUDGET] [REWRITER]

The runs share one cache, so their seconds say nothing.
"""

import json
import sys
from functools import cache
from pathlib import Path
from statistics import fmean

import contest

from redraft.data import harvest, read_turns
from redraft.evaluation.audit import audit
from redraft.files import write_json
from redraft.optimizer.parts import Flagged, Parts
from redraft.optimizer.plan import make_plan
from redraft.rewards import Scorer, load_reward
from redraft.settings import Settings
from redraft.turns import UNIFIED
from redraft.verdicts import LIKELY

REFLECTION = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct"
# Enough for the sample's short turns. The limit only saves waiting for replies that ramble.
NEW_TOKENS = 96


def main(seeds: str = "3", budget: str = "150", model: str = Settings().model) -> None:
    parts = Parts(Settings(model=model, reflection=REFLECTION, max_new_tokens=NEW_TOKENS))
    rewriter, flagged = parts.rewriter, Flagged(harvest(read_turns("sample"), parts.rewriter.filter), parts)
    routes = zip(flagged.test, rewriter.router.route(flagged.test), strict=True)
    held_out = [turn for turn, route in routes if route.refuse < LIKELY]

    @cache
    def usefulness(prompt) -> float:
        return fmean(item.useful for item in audit(rewriter.with_prompts({UNIFIED: prompt}), parts.auditor, held_out))

    plan = make_plan(flagged.known, rewriter.router, int(budget), [UNIFIED])
    scorer = Scorer(load_reward(), rewriter.filter, rewriter.judge)
    task = contest.Task(plan, rewriter, scorer, parts.reflection, lambda prompts: usefulness(prompts[UNIFIED]))
    runs = {arm: [] for arm in ("stock", *contest.ARMS)}
    for seed in range(int(seeds)):
        runs["stock"].append(contest.stock(task, seed))
        for arm, settings in contest.ARMS.items():
            runs[arm].append(contest.ours(task, seed, trace=arm == "instruction only", **settings))
        print({arm: found[-1] for arm, found in runs.items()}, flush=True)
    result = {"model": model, "budget": int(budget), "test_turns": len(held_out)}
    for arm, found in runs.items():
        result[arm] = {
            key: value for key, value in contest.summary(found, runs["stock"]).items() if "seconds" not in key
        }
    write_json(Path(__file__).parents[1] / "results/optimizer_real.json", result)
    print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
