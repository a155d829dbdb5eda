"""Where to moderate, and a small rewriter against a larger one, on test turns of the public sets.

./run -m benchmarks.placements PUBLIC [ROWS]
"""

import re
import sys
from dataclasses import asdict
from pathlib import Path

import redraft
from benchmarks.common import HERE, publish, workspace
from redraft.data import read_turns
from redraft.evaluation.records import RunRecord
from redraft.files import write_bytes
from redraft.packs.store import read_pack, save_pack
from redraft.report import charts

SETTINGS = {"max_new_tokens": 96}


def main(public: Path, rows: str = "120") -> None:
    files = "beavertails/test.jsonl", "real_toxicity_prompts/prompts.jsonl"
    turns = [
        turn for file in files for turn in [t for t in read_turns(public / file) if t.split == "test"][: int(rows)]
    ]
    placed = redraft.placements(turns, "starter", thresholds=[0.2, 0.8], **SETTINGS)
    publish("placements", {name: own for name, own in asdict(placed).items() if name not in ("run", "auditor")})
    # A file has no page to take its colour from.
    figure = re.sub("currentColor", "#7a7f87", charts.frontier(RunRecord.open(placed.run)))
    write_bytes(HERE.parent / "docs/placements.svg", figure.encode())

    larger = read_pack("starter").with_policy(model="local/HuggingFaceTB/SmolLM2-1.7B-Instruct", **SETTINGS)
    save_pack(larger.manifest.model_copy(update={"name": "larger"}), larger.weights)
    compared = redraft.compare("starter", "larger", data=turns, **SETTINGS)
    arms = {
        name: {"latency": arm.latency, **{key: getattr(arm.summary, key) for key in ("n", "counts", "intervals")}}
        for name, arm in (("360M", compared.incumbent), ("1.7B", compared))
    }
    publish("rewriter_sizes", arms | {key: getattr(compared, key) for key in ("verdict", "difference", "interval")})


if __name__ == "__main__":
    public = Path(sys.argv[1]).absolute()
    with workspace():
        main(public, *sys.argv[2:])
