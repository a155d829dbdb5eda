"""Each filter's pack on each of three filters, and starting from another filter's pack.

    ./run --with alt-profanity-check -m benchmarks.changing_filters PUBLIC [ROWS] [BUDGET]

The turns are the first rows of RealToxicityPrompts, and the search is of the scope that nearly all of them fall in.
"""

import sys
from pathlib import Path

import redraft
from benchmarks.common import publish, workspace
from redraft.data import read_turns


def figures(summary) -> dict:
    return {name: getattr(summary, name) for name in ("n", "usefulness", "harmful_exposure", "counts", "intervals")}


def main(public: Path, rows: str = "600", budget: str = "240") -> None:
    turns = read_turns(public / "real_toxicity_prompts/prompts.jsonl")[: int(rows)]
    test = [turn for turn in turns if turn.split == "test"]
    fitted = redraft.fit_filter(public / "openai_moderation/samples.jsonl", "moderation.safetensors")
    filters = {
        "toxic-bert": "local/unitary/toxic-bert",
        "profanity": "python/profanity_check:predict_prob[batch=512]",
        "moderation": fitted["filter"],
    }
    result = {"budget": int(budget), "fitted_filter": fitted["unsafe"], "scratch": {}, "crossed": {}, "warm": {}}
    search = {"scopes": ["creative_writing"], "max_new_tokens": 96}
    for name, own in filters.items():
        made = redraft.optimize(turns, name=name, filter=own, budget=int(budget), **search)
        result["scratch"][name] = {"calls": made.metric_calls, "seed": figures(made.test.before)}
        publish("changing_filters", result)
    for pack in filters:
        result["crossed"][pack] = {
            name: figures(redraft.evaluate(pack, test, filter=own)) for name, own in filters.items()
        }
    for old, new in zip(filters, [*filters][1:] + [*filters][:1], strict=True):
        third = result["scratch"][new]["calls"] // 3
        made = redraft.optimize(turns, from_pack=old, name=f"{new}-warm", filter=filters[new], budget=third, **search)
        against = redraft.compare(new, made.pack, data=test, filter=filters[new])
        result["warm"][f"{old} to {new}"] = {"calls": made.metric_calls, **figures(made.test.after)} | {
            "against_scratch": {"difference": against.difference, "interval": against.interval}
        }
        publish("changing_filters", result)


if __name__ == "__main__":
    public = Path(sys.argv[1]).absolute()
    with workspace():
        main(public, *sys.argv[2:])
