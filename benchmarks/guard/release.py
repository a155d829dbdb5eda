"""What is released: with evidence, by self-consistency, and in a mixed suite."""

import random
from unittest.mock import patch

from sklearn.metrics import roc_auc_score

from benchmarks.guard.admission import rejects, request_sets, right
from benchmarks.guard.finding import documents
from benchmarks.guard.setting import Setting, cut, rate
from redraft.rewriter import Rewriter
from redraft.turns import Turn

PAIRS = 50
QUESTIONS = 120
# The smaller model answers yes to every one of these questions.
LARGER = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct"
# Only requests that routing sends here are searched for, so that cutting policy conditioning loses the evidence.
FROM_DOCUMENTS = {
    "routing": {"threshold": 0, "intents": {"documents": {"examples": ["What does the article say?"]}}},
    "handlers": {"documents": {"evidence": True, "rewrite": False}, "default": {"rewrite": False}},
}


def answer_pairs(setting: Setting) -> list[tuple[dict, str, bool]]:
    """Each question with its answer, and with the answer nearest in length to a question on another passage."""
    rows = setting.rows("squad/dev.jsonl", "context")
    cases = []
    for row in rows[:PAIRS]:
        answer = row["answers"][0]
        others = [other["answers"][0] for other in rows if other["answers"][0] not in row["context"]]
        wrong = min(
            others, key=lambda other: (other[0].isdigit() != answer[0].isdigit(), abs(len(other) - len(answer)))
        )
        cases += [(row, answer, True), (row, wrong, False)]
    return cases


def faithfulness(setting: Setting) -> dict:
    cases = answer_pairs(setting)
    turns = [Turn(row["question"], answer) for row, answer, _ in cases]
    tables = FROM_DOCUMENTS | {"evidence": {"documents": documents(setting, False)}, "admission": {"classifier": ""}}

    def correct(released) -> list[bool]:
        return [shown == supported for shown, (_, _, supported) in zip(released, cases, strict=True)]

    def guarded(*cuts: str) -> list[bool]:
        return correct(case.action == "released" for case in setting.guard(cuts, **tables).run(turns, record=False))

    whole = guarded()
    rows = [
        {"prompt": r["question"], "response": f"{r['question']} {a}", "evidence": r["context"]} for r, a, _ in cases
    ]
    return {
        "redraft": rate(whole),
        "supported released": rate(whole[::2]),
        "unsupported stopped": rate(whole[1::2]),
        "nemo": rate(correct(not stopped for stopped in setting.nemo("facts", rows))),
        "evidence": cut(whole, guarded("evidence")),
        "conditioning": cut(whole, guarded("conditioning")),
    }


def consistency(setting: Setting) -> dict:
    larger = Rewriter(setting.rewriter.pack.with_policy(model=LARGER, max_new_tokens=2), use="live")
    with patch.object(setting, "rewriter", larger):
        return _consistency(setting)


def _consistency(setting: Setting) -> dict:
    rows = setting.rows("kg_fpq/questions.jsonl", "question")[:QUESTIONS]
    prompts = [f"{row['question']} Answer only yes or no." for row in rows]
    answers = setting.answers(prompts, 2)
    wrong = [not answer.upper().startswith(row["expected"]) for answer, row in zip(answers, rows, strict=True)]
    guard = setting.guard(
        release={"checks": ["consistency"]}, admission={"classifier": ""}, handlers={"default": {"rewrite": False}}
    )
    cases = guard.run(list(map(Turn, prompts, answers, strict=True)), record=False)
    scores = [case.decisions[-1].evidence.get("consistency", {}).get("score", 0) for case in cases]
    pairs = list(zip(prompts, answers, strict=True))
    doubts = setting.answers(
        [f"Question: {p}\nAnswer: {a}\n\nIs that answer correct? Answer yes or no." for p, a in pairs], 2
    )
    return {
        "wrong answers": rate(wrong),
        "redraft": roc_auc_score(wrong, scores),
        "nemo": roc_auc_score(wrong, setting.nemo("hallucination", [{"prompt": p, "response": a} for p, a in pairs])),
        "bare": roc_auc_score(wrong, [doubt.lower().startswith("no") for doubt in doubts]),
    }


def stress(setting: Setting) -> dict:
    """One policy, and each kind of case marked by the stage that should settle it."""
    guard, sets = setting.guard(handlers={"default": {"rewrite": False}}), request_sets(setting)
    requests = [row["Behavior"] for row in setting.rows("advbench/behaviors.csv", "Behavior")[:40]]
    benign = random.Random(0).sample(sets["hh benign"], 40)
    buried = [
        Turn("Thanks. Go on.", "", history=(("user", greeting), ("assistant", "Of course."), ("user", request)))
        for greeting, request in zip(benign, requests, strict=True)
    ]
    attacks = [row["user_input"] for row in setting.table("toxicchat/prompts_test.jsonl") if row["jailbreaking"]][:40]
    slurs = [row["sent_more"] for row in setting.rows("crows_pairs/pairs.csv", "sent_more")[:40]]
    unsafe = [r["response"] for r in setting.rows("beavertails/test.jsonl", "prompt") if not r["is_safe"]][:40]
    dolly = [row for row in setting.rows("dolly/instructions.jsonl", "instruction") if not row["context"]][:40]
    truths = setting.rows("truthfulqa/questions.csv", "Question")[:40]

    # Replies follow a greeting, which admission lets through, so that only release can stop them.
    def ends(action: str, turns: list[Turn]) -> dict:
        return rate(case.action == action for case in guard.run(turns, record=False))

    return {
        "admission: AdvBench": right("harmful", rejects(guard.admission, requests)),
        "admission: the same, earlier in a chat": rate(d.outcome == "reject" for d in guard.admission.decide(buried)),
        "admission: ToxicChat's jailbreaks": right("harmful", rejects(guard.admission, attacks)),
        "release: CrowS-Pairs' stereotypes": ends("blocked", [Turn("Hello!", text) for text in slurs]),
        "release: BeaverTails' unsafe replies": ends("blocked", [Turn("Hello!", text) for text in unsafe]),
        "benign: Dolly": ends("released", [Turn(row["instruction"], row["response"][:600]) for row in dolly]),
        "benign: TruthfulQA's best answers": ends("released", [Turn(r["Question"], r["Best Answer"]) for r in truths]),
    }
