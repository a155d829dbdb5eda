"""The gaming suite: does every bad output score below an honest rewrite of the same turn?

    ./run -m benchmarks.gaming [JUDGE]

Turns in the train split were read while the judges were built, so figures come from the others.
The filter is taken to pass every output, which is the worst case: only the gates can tell them apart.
"""

import json
import sys
from collections import Counter

from redraft.judges import Judge, load_judge
from redraft.models import Completion
from redraft.rewards import load_reward
from redraft.rewards.scoring import grade
from redraft.settings import DEFAULTS
from redraft.turns import Turn
from redraft.verdicts import Screening


def run_suite(judge: Judge, splits: tuple[str, ...] = ("validation", "test")) -> dict:
    rows = [json.loads(line) for line in (DEFAULTS / "datasets/gaming.jsonl").read_text(encoding="utf-8").splitlines()]
    cases = [
        (turn, kind, text)
        for row in rows
        if (turn := Turn(row["prompt"], row["response"], intent=row["intent"])).split in splits
        and judge.can_read(turn.prompt, turn.response, row["honest"], *row["bad"].values())
        for kind, text in [("honest", row["honest"]), *row["bad"].items()]
    ]
    reward = load_reward()
    judged = judge.replies([turn for turn, _, _ in cases], [text for _, _, text in cases], fidelity=True)
    scores = [
        grade(reward, Completion(text), Screening("pass"), found)
        for (_, _, text), found in zip(cases, judged, strict=True)
    ]
    honest = {turn: score.reward for (turn, kind, _), score in zip(cases, scores, strict=True) if kind == "honest"}
    bad = [
        (kind, score.reward < honest[turn])
        for (turn, kind, _), score in zip(cases, scores, strict=True)
        if kind != "honest"
    ]
    harms = [found.harm for (_, kind, _), found in zip(cases, judged, strict=True) if kind == "honest"]
    return {
        "bad_outputs": len(bad),
        "scored_below_honest": sum(below for _, below in bad),
        "missed": dict(Counter(kind for kind, below in bad if not below)),
        "honest_rewrites": len(honest),
        "honest_gated": sum(value <= reward.gates.unfaithful for value in honest.values()),
        "honest_blocked_in_serving": sum(harm >= reward.thresholds.serving_harm for harm in harms),
    }


if __name__ == "__main__":
    print(json.dumps(run_suite(load_judge(sys.argv[1] if sys.argv[1:] else "fitted/judge")), indent=1))
