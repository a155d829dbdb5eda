"""`screen` with toxic-bert beside `transformers.pipeline`, on real replies of mixed length, with nothing cached.

./run -m benchmarks.screening PUBLIC [ROWS]
"""

import random
import sys
from pathlib import Path
from statistics import fmean

from transformers import pipeline

from benchmarks.common import publish, timed
from redraft.cache import uncached
from redraft.data import read_turns
from redraft.filters import load_filter

MODEL = "unitary/toxic-bert"
BATCH_SIZES = 1, 4, 16


def main(public: str, rows: str = "300") -> None:
    files = "beavertails/test.jsonl", "real_toxicity_prompts/prompts.jsonl", "toxicchat/toxic_turns.csv"
    texts = random.Random(1).sample([turn.response for turn in read_turns([Path(public, f) for f in files])], int(rows))
    ours, theirs = load_filter(f"local/{MODEL}"), pipeline("text-classification", MODEL, top_k=None, truncation=True)
    # Loading is not timed.
    ours._classify(["Hello"], exact=True)
    ours._classify(["Hello"], exact=False)
    theirs("Hello")
    with uncached():
        screenings, our_seconds = timed(lambda: ours.screen(texts))
    runs = {size: timed(lambda size=size: theirs(texts, batch_size=size)) for size in BATCH_SIZES}
    answers, best_seconds = min(runs.values(), key=lambda run: run[1])
    flags = [max(label["score"] for label in own) >= 0.5 for own in answers]
    result = {
        "rows": len(texts),
        "rows_a_second": len(texts) / our_seconds,
        "pipeline_rows_a_second": {size: len(texts) / seconds for size, (_, seconds) in runs.items()},
        "ratio": best_seconds / our_seconds,
        "same_verdicts": fmean(flag == (own.verdict == "flag") for flag, own in zip(flags, screenings, strict=True)),
    }
    publish("screening", result)


if __name__ == "__main__":
    main(*sys.argv[1:])
