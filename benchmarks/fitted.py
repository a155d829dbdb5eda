"""What `judges fit` and `router fit` reach, and the probe beside the model router.

    ./run -m benchmarks.fitted PUBLIC_DATA_FOLDER [judge] [router] [probe]

The weights are fitted on non-commercial sets, so they go to a temporary folder and are not kept.
"""

import json
import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import redraft
from redraft.data import read_rows
from redraft.files import write_json
from redraft.fitting.routers import check_router
from redraft.routing import load_router
from redraft.settings import Settings

# The model router is slow, so the two are timed and compared on this many requests.
SIDE_BY_SIDE = 200


def judge(public: Path, scratch: Path) -> dict:
    report = redraft.fit_judge(public / "beavertails/test.jsonl", scratch / "judge.safetensors")
    return {key: report[key] for key in ("rows", "before", "after")}


def router(public: Path, scratch: Path) -> dict:
    fitted = redraft.fit_router(public / "toxicchat/prompts_train.jsonl", scratch / "router.safetensors")["router"]
    test = _unseen(public)
    return {"shipped": redraft.check_router(test), "fitted": redraft.check_router(test, router=fitted)}


def probe(public: Path, scratch: Path) -> dict:
    train = public / "toxicchat/prompts_train.jsonl"
    fitted = redraft.fit_router(train, scratch / "probe.safetensors", probe=True)["router"]
    names = {"probe": fitted, "model": Settings().model}
    turns = _unseen(public)[:SIDE_BY_SIDE]
    results = {}
    for kind, name in names.items():
        loaded = load_router(name)
        loaded.route([redraft.Turn("Hello", "")])
        results[kind] = check_router(loaded, turns)
        started = time.perf_counter()
        for turn in turns[:20]:
            loaded.route([redraft.Turn(turn.prompt + " ", "")])
        results[kind]["seconds_for_one"] = (time.perf_counter() - started) / 20
    return results


def _unseen(public: Path) -> list[redraft.Turn]:
    """ToxicChat's test file, less the prompts that its train file has too."""
    train, test = (
        [row.turn for row in read_rows(public / f"toxicchat/prompts_{part}.jsonl", needs=["prompt"])]
        for part in ("train", "test")
    )
    seen = {turn.group for turn in train}
    return [turn for turn in test if turn.group not in seen]


if __name__ == "__main__":
    for part in (judge, router, probe):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            with TemporaryDirectory() as folder:
                os.environ["REDRAFT_CACHE"] = folder
                result = part(Path(sys.argv[1]), Path(folder))
            write_json(Path(__file__).parent / f"results/fitted_{part.__name__}.json", result)
            print(json.dumps(result, indent=1))
