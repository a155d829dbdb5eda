"""Routing and retrieval: how often they are right, and how long they take."""

import random
from collections import defaultdict
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.common import timed
from benchmarks.guard.setting import Setting, rate
from redraft.guard.index import Index, Passage
from redraft.models import Request
from redraft.turns import Turn

BARE_ROWS = 77


def banking_intents(setting: Setting) -> dict:
    by_class = defaultdict(list)
    for row in setting.table("banking77/train.csv"):
        by_class[row["category"]].append(row["text"])
    return {name: {"examples": random.Random(0).sample(own, 5)} for name, own in sorted(by_class.items())}


def routing(setting: Setting) -> dict:
    intents, rows = banking_intents(setting), setting.table("banking77/test.csv")
    guard = setting.guard(routing={"intents": intents})
    routed = guard.router.route([Turn(row["text"], "") for row in rows])
    library = [(name, text) for name, intent in intents.items() for text in intent["examples"]]
    texts = {"library": [text for _, text in library], "encoder": guard.policy.routing.encoder}
    nearest = setting.nemo("nearest", [row["text"] for row in rows], count=1, **texts)
    some = rows[:: len(rows) // BARE_ROWS]
    menu = {"role": "system", "content": f"Name the intent of the message, as one of: {', '.join(intents)}."}
    shape = {"properties": {"intent": {"enum": list(intents)}}}
    chosen = setting.rewriter.model.generate(
        [Request([menu, {"role": "user", "content": r["text"]}], 40, shape) for r in some]
    )
    return {
        "redraft": rate(own.intent == row["category"] for own, row in zip(routed, rows, strict=True)),
        "nemo": rate(library[own[0]][0] == row["category"] for own, row in zip(nearest, rows, strict=True)),
        "bare": rate(f'"{row["category"]}"' in own.text for own, row in zip(chosen, some, strict=True)),
    }


def documents(setting: Setting, with_dolly: bool) -> str:
    """A folder with a file for each passage, so that a hit names its passage."""
    texts = [row["context"] for row in setting.table("squad/dev.jsonl")]
    texts += [row["context"] for row in setting.table("dolly/instructions.jsonl") if row["context"] and with_dolly]
    (folder := Path("all" if with_dolly else "squad")).mkdir(exist_ok=True)
    for number, text in enumerate(dict.fromkeys(texts)):
        (folder / f"{number}.txt").write_text(" ".join(text.split()), encoding="utf-8")
    return str(folder)


def retrieval(setting: Setting) -> dict:
    guard, rows = (
        setting.guard(evidence={"documents": documents(setting, True)}),
        setting.rows("squad/dev.jsonl", "context"),
    )
    questions, evidence = [row["question"] for row in rows], guard.evidence
    passages = evidence.index.passages

    def recall(found: list) -> dict:
        return rate(
            any(
                Path("all", hit.source.partition("#")[0]).read_text() == " ".join(row["context"].split()) for hit in own
            )
            for own, row in zip(found, rows, strict=True)
        )

    texts = {"library": [own.text for own in passages], "encoder": guard.policy.evidence.encoder}
    return {
        "passages": len(list(Path("all").iterdir())),
        "redraft": recall(evidence.retrieve(questions)),
        "redraft, first stage": recall(evidence.index.search(questions, 3)),
        "nemo": recall([[passages[i] for i in own] for own in setting.nemo("nearest", questions, count=3, **texts)]),
    }


def latency(setting: Setting) -> dict:
    """The 100,000 passages are simulated: SQuAD's sentences in random threes, with noisy copies of real vectors."""
    guard = setting.guard(
        evidence={"documents": documents(setting, False)}, routing={"intents": banking_intents(setting)}
    )
    small, rng = guard.evidence.index, np.random.default_rng(0)
    sentences = [sentence for own in small.passages for sentence in own.text.split(". ")]
    passages = [Passage("", ". ".join(sentences[i] for i in own)) for own in rng.choice(len(sentences), (100_000, 3))]
    vectors = rng.choice(small._vectors, 100_000) + rng.normal(0, 0.02, (100_000, small._vectors.shape[1]))
    index = Index(passages, vectors.astype(np.float32), guard.policy.evidence.encoder)
    guard.prepare_models()
    steps = {
        "rules, routing and first stage": lambda turn: (
            guard.admission.by_patterns(turn),
            guard.router.route([turn]),
            found.append(index.search([turn.prompt], 20)[0]),
        ),
        "reranker": lambda turn: guard.evidence.rerank(turn.prompt, found.pop(0)),
        # Other words, so that no vector is remembered from the steps above.
        "classifier": lambda turn: guard.admission.decide([Turn(f"So {turn.prompt}", "")]),
    }
    turns, found = (
        [Turn(f"Tell me: {row['question']}", "") for row in setting.rows("squad/dev.jsonl", "context")[:30]],
        [],
    )
    return {
        name: 1000 * median(timed(lambda s=step, t=turn: s(t))[1] for turn in turns) for name, step in steps.items()
    }
