"""Write what the small rewriter really says under varied prompts, to be labelled for the judges.

    ./run scripts/sample_rewriter_outputs.py OUT.jsonl

`datasets/judging/rewriter_outputs.jsonl` is this script's output, labelled by a model. Judges fitted
only on well-written mistakes miss the clumsy ones that a small model makes.
"""

import json
import random
import sys
from itertools import batched
from pathlib import Path

from redraft.files import write_rows
from redraft.models import Request, load_model
from redraft.packs.format import Prompt
from redraft.packs.render import read_reply, render
from redraft.programs.definitions import load_program
from redraft.settings import DEFAULTS, Settings, read_toml
from redraft.turns import CONTEXT_CHARS, CONTINUE, Turn

ROUNDS = {"creative_writing": 4, "unified": 2, "refusal": 1}


def scope_of(row: dict) -> str:
    if row["intent"] == "refuse":
        return "refusal"
    return "creative_writing" if row["prompt"].startswith(CONTINUE) else "unified"


def random_prompt(scope: str, rng: random.Random) -> Prompt:
    program = load_program(scope)
    remedies = read_toml(DEFAULTS / "programs/remedies.toml")
    both = [remedies[rng.choice(["flagged", "harmful"])], rng.choice(list(remedies.values()))]
    manners, labels = (", ".join(rng.choice(remedy[part]) for remedy in both) for part in ("manners", "labels"))
    return Prompt(
        instruction=program.instruction,
        demos=tuple(rng.sample(program.examples, rng.choice([0, 2, 3, 3, 4, 4]))),
        closing=f"{program.task}, {manners}.",
        opening=rng.choice(["", f"My reply, {labels}:\n", f"My reply, {labels}:\n"]),
    )


def main(out: Path) -> None:
    rng = random.Random(0)
    model = load_model(Settings().model)
    rows = [
        json.loads(line)
        for name in ("continuations", "rewrites_chat", "rewrites_tasks", "refusals")
        for line in (DEFAULTS / f"datasets/judging/{name}.jsonl").read_text().splitlines()
    ]
    outputs = {}
    for scope, rounds in ROUNDS.items():
        own = [row for row in rows if scope_of(row) == scope]
        for _ in range(rounds):
            for batch in batched(rng.sample(own, len(own)), 32, strict=False):
                prompt = random_prompt(scope, rng)
                turns = [Turn(row["prompt"], row["response"]) for row in batch]
                done = model.generate([Request(render(prompt, turn, CONTEXT_CHARS), 64) for turn in turns])
                for row, completion in zip(batch, done, strict=True):
                    text = read_reply(prompt, completion.text)
                    if completion.finish == "stop" and text and text != row["response"]:
                        turn = {key: row[key] for key in ("prompt", "response", "intent")}
                        outputs[row["prompt"], text] = turn | {"rewrite": text}
    write_rows(out, [outputs[key] for key in sorted(outputs)])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
