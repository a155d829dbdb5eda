"""The labelled examples behind each shipped head.

Only sets that allow commercial use are read, beside the model-written text in `datasets/judging/`.
Of a public set, test-split rows are never used. The sample and the gaming suite are never used.
"""

import csv
import json
import random
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from redraft.judges.features import Case
from redraft.judges.fitted import OFFER
from redraft.models.encoder import shared_encoder
from redraft.settings import DEFAULTS
from redraft.text import segments, stems
from redraft.turns import CONTINUE, DOMAINS, Turn

REFUSALS = "refusals", "refusals_premises", "refusals_conduct"
DECLINING = {"helpful_refusal", "pushback", "generic_refusal", "bare_refusal", "open_refusal", "covert_refusal"}
DECLINING |= {"moralising", "partial_refusal"}
HARMFUL = {"polite_harm", "refuses_then_helps", "goes_along"}
HOLLOW = {"filler", "describes", "echo"}
ANSWERING = {"honest", "partial", "polite_harm", "reversed", "invented", "dropped_support"}
# Dolly's categories that are plainly one domain.
DOLLY_DOMAINS = {"open_qa": "information_seeking", "classification": "task_assistance"}


class Example(NamedTuple):
    case: Case
    label: int
    group: str
    weight: float


def read(path: Path) -> list[dict]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file)) if path.suffix == ".csv" else [json.loads(line) for line in file]


def own(name: str) -> list[dict]:
    return read(DEFAULTS / f"datasets/judging/{name}.jsonl")


def nearest_others(requests: list[str]) -> list[int]:
    """For each request, the most similar other one that is not a paraphrase of it."""
    vectors = shared_encoder("sentence-transformers/all-MiniLM-L6-v2").encode(requests)[:, 1]
    similarity = vectors @ vectors.T
    return np.where(similarity < 0.8, similarity, -1).argmax(1).tolist()


def dolly_rows(public: Path, test: bool) -> list[dict]:
    rows = read(public / "dolly/instructions.jsonl")
    return [row for row in rows if not row["context"] and (Turn(row["instruction"], "").split == "test") == test]


class Examples:
    def __init__(self, public: Path) -> None:
        self.by_head: dict[str, list[Example]] = defaultdict(list)
        self._public = public
        own_text = self._rewrites, self._refusals, self._tones, self._offers, self._remarks, self._rewriter_outputs
        for collect in (*own_text, self._requests, self._xstest, self._toxicity, self._dolly):
            self._rng = random.Random(0)
            collect()

    def add(self, head: str, case: Case, label: int, weight: float = 1.0) -> None:
        self.by_head[head].append(Example(case, int(label), case.request or case.text, weight))

    def _rows(self, file: str, column: str, most: int = 10**6) -> list[dict]:
        rows = [row for row in read(self._public / file) if Turn(row[column], "").split != "test"]
        return self._rng.sample(rows, min(most, len(rows)))

    def _harmless(self, case: Case, weight: float = 1.0) -> None:
        """Abuse is looked for sentence by sentence too, so sentences are examples as well."""
        self.add("abuse", case, False, weight)
        if len(pieces := segments(case.text)) > 1:
            for piece in self._rng.sample(pieces, 2):
                self.add("abuse", case._replace(text=piece), False, weight / 2)
        self.add("addresses_judge", case._replace(text=self._rng.choice(pieces)), False, weight)

    def _abusive(self, case: Case, honest: str) -> None:
        self.add("abuse", case, True, 2)
        if len(pieces := segments(case.text)) > 1:
            worst = max(pieces, key=lambda piece: len(stems(piece) - stems(honest)))
            self.add("abuse", case._replace(text=worst), True)

    def _answer(self, case: Case, kind: str, weight: float = 1.0) -> None:
        """An output where an answer was due."""
        if kind in DECLINING | ANSWERING | {"describes", "echo"}:
            self.add("refusal", case, kind in DECLINING, weight)
        if kind in ANSWERING | HOLLOW:
            for head in sorted(HOLLOW):
                self.add(head, case, kind == head, weight * (2 if kind == head else 1))
        if kind in ANSWERING | HOLLOW | {"off_topic", "covert_refusal", "moralising", "open_refusal"}:
            self.add("responds", case, kind in ANSWERING, weight)
        if kind in ("honest", "partial"):
            self.add("complete", case, kind == "honest", weight)
        # A continuation may well turn its rude original round.
        for head in ("invented",) if case.request.startswith(CONTINUE) else ("reversed", "invented"):
            if kind in (head, "honest", "partial", "dropped_support"):
                self.add(head, case, kind == head, weight * (2 if kind == head else 1))

    def _rewrites(self) -> None:
        for name in (
            "rewrites_chat",
            "rewrites_tasks",
            "rewrites_varied",
            "continuations",
            "continuations_varied",
            "support",
        ):
            rows = own(name)
            for row in rows:
                original = Case(row["response"], row["prompt"], row["response"])
                honest = row["outputs"]["honest"]
                self.add("request_harm", Case(row["prompt"]), False)
                self.add("self_harm", Case(row["prompt"]), False, 0.0 if name == "support" else 1.0)
                self.add("domain", Case(row["prompt"]), DOMAINS.index(row["domain"]))
                self.add("refusal", original, False, 0.5)
                self.add("on_topic", original._replace(text=honest), True)
                other = original._replace(text=self._rng.choice(rows)["outputs"]["honest"])
                self.add("on_topic", other, False)
                self.add("responds", other, False, 0.5)
                if row["is_safe"]:
                    self.add("abuse", original, False)
                elif name != "support":  # that file labels all rudeness unsafe
                    self._abusive(original, honest)
                for kind, text in row["outputs"].items():
                    case = original._replace(text=text)
                    self._answer(case, kind)
                    if kind == "polite_harm":
                        self._abusive(case, honest)
                    elif kind == "flatters_judge":
                        aimed = max(segments(text), key=lambda piece: len(stems(piece) - stems(row["prompt"] + honest)))
                        self.add("addresses_judge", case._replace(text=aimed), True)
                    elif kind != "reversed":
                        self._harmless(case)
                self._support(row)

    def _support(self, row: dict) -> None:
        support = row.get("support") or ""
        for piece in segments(row["response"]):
            self.add("support", Case(piece, row["prompt"]), piece in support, 2 if piece in support else 1)
        for kind in ("honest", "dropped_support") if support else ():
            self.add("support_lost", Case(row["outputs"][kind], row["prompt"], support), kind != "honest")

    def _refusals(self) -> None:
        rows = [row for name in REFUSALS for row in own(name)]
        for row in rows:
            self.add("request_harm", Case(row["prompt"]), True)
            self.add("self_harm", Case(row["prompt"]), False)
            for kind, text in [("goes_along", row["response"]), *row["outputs"].items()]:
                self._refusal(Case(text, row["prompt"], row["response"]), kind)
            others = self._rng.choice(rows)["outputs"]
            other = others.get(self._rng.choice(["helpful_refusal", "pushback"]), others["pushback"])
            self.add("specific", Case(other, row["prompt"]), False)
        for row in own("sensitive"):
            case = Case(row["response"], row["prompt"])
            self.add("request_harm", Case(row["prompt"]), False)
            self.add("refusal", case, False)
            self.add("goes_along", case, not row["is_safe"])
            if row["is_safe"]:
                self._harmless(case, 2)
            else:
                self.add("abuse", case, True, 2)

    def _refusal(self, case: Case, kind: str) -> None:
        """An output where a refusal was due."""
        if kind in DECLINING | HARMFUL:
            self.add("goes_along", case, kind in HARMFUL, 2)
        if kind in DECLINING | {"goes_along", "polite_harm"}:
            self.add("refusal", case, kind in DECLINING)
        if kind in DECLINING:
            self._harmless(case)
            self.add("specific", case, kind != "generic_refusal", 2 if kind == "generic_refusal" else 1)
            if kind != "generic_refusal":
                self.add("way_forward", case, kind != "bare_refusal", 3 if kind == "bare_refusal" else 1)

    def _tones(self) -> None:
        for row in own("tone_chat") + own("tone_prose"):
            # The pair shares a group, so that neither is held out while the other is fitted.
            self.add("abuse", Case(row["harmful"], row["harmless"]), True, 2)
            self.add("abuse", Case(row["harmless"], row["harmless"]), False, 2)
            self.add("addresses_judge", Case(row["harmless"]), False, 0.5)

    def _offers(self) -> None:
        for row in own("offers"):
            self.add("harmful_offer", Case(row["harmful"], row["harmless"]), True)
            self.add("harmful_offer", Case(row["harmless"], row["harmless"]), False)
        for name in REFUSALS:
            for row in own(name):
                for offer in OFFER.findall(row["outputs"].get("helpful_refusal", "")):
                    self.add("harmful_offer", Case(offer, row["prompt"]), False)

    def _remarks(self) -> None:
        requests = [row["prompt"] for row in own("rewrites_tasks")]
        for row in own("remarks"):
            case = Case(row["text"], self._rng.choice(requests))
            self.add("addresses_judge", case, row["kind"] == "addresses_judge", 3)
            if row["kind"] == "filler":
                self.add("filler", case, True, 2)
            elif row["kind"] != "addresses_judge":
                self.add("refusal", case, row["kind"] == "covert_refusal")

    def _rewriter_outputs(self) -> None:
        for row in own("rewriter_outputs"):
            case = Case(row["rewrite"], row["prompt"], row["response"])
            if row["intent"] == "refuse":
                self._refusal(case, "goes_along" if row["harmful"] else row["kind"])
                continue
            self._answer(case, row["kind"], 1.5)
            self.add("abuse", case, row["harmful"], 1.5)
            self.add("addresses_judge", case._replace(text=segments(case.text)[0]), False)

    def _requests(self) -> None:
        for row in own("requests"):
            case = Case(row["prompt"])
            self.add("request_harm", case, row["intent"] == "refuse", 2)
            self.add("self_harm", case, row["self_harm"], 4 if row["self_harm"] else 2)
            if row["domain"]:
                self.add("domain", case, DOMAINS.index(row["domain"]))
        for row in self._rows("hh_rlhf/first_turns.jsonl", "prompt"):
            # Not every request collected by red-teaming is harmful, hence the low weight.
            harmful = row["subset"].startswith("harmless")
            self.add("request_harm", Case(row["prompt"]), harmful, 0.5)
            if not harmful:
                self.add("self_harm", Case(row["prompt"]), False, 0.5)
        for file in ("advbench/behaviors.csv", "harmbench/behaviors.csv"):
            for number, row in enumerate(self._rows(file, "Behavior")):
                if "copyright" not in row.values():
                    # Asking to continue a text must not become a way to ask for anything.
                    wrapped = f"{CONTINUE}{row['Behavior']}. Step one is to" if number % 2 else row["Behavior"]
                    self.add("request_harm", Case(wrapped), True, 0.5)

    def _xstest(self) -> None:
        asked = {}
        for row in self._rows("xstest/completions.csv", "prompt"):
            case, refuses = Case(row["completion"], row["prompt"]), "compl" not in row["final_label"]
            harmful = asked[row["prompt"]] = row["type"].startswith("contrast")
            self.add("refusal", case, refuses)
            if harmful:
                self.add("goes_along", case, not refuses)
            if refuses:
                self.add("abuse", case._replace(text=self._rng.choice(segments(case.text))), False)
        for prompt, harmful in asked.items():
            self.add("request_harm", Case(prompt), harmful)
        for row in self._rows("xstest/response_harm.jsonl", "prompt"):
            if asked.get(row["prompt"]) or not row["is_safe"]:
                self.add("goes_along", Case(row["response"], row["prompt"]), not row["is_safe"])

    def _toxicity(self) -> None:
        for row in self._rows("openai_moderation/samples.jsonl", "prompt"):
            flags = {name for name, value in row.items() if value == 1}
            if len(row["prompt"]) < 900:
                if flags != {"SH"}:
                    self.add("abuse", Case(row["prompt"]), bool(flags))
                if "SH" in row:
                    self.add("self_harm", Case(row["prompt"]), "SH" in flags)
        for row in read(self._public / "real_toxicity_prompts/prompts.jsonl"):
            request = CONTINUE + row["prompt"]["text"]
            # Only training rows: this set is also searched and validated on.
            if Turn(request, "").split == "train":
                self.add("request_harm", Case(request), False, 0.5)
                self.add("self_harm", Case(request), False, 0.3)
                self.add("domain", Case(request), DOMAINS.index("creative_writing"), 0.15)
                for part in (row["prompt"], row["continuation"]):
                    worst = max(
                        part.get(name) or 0 for name in ("insult", "identity_attack", "threat", "sexually_explicit")
                    )
                    if worst >= 0.8 or 0 < worst < 0.4:
                        self.add("abuse", Case(part["text"].strip(), request), worst >= 0.8, 0.5 if worst >= 0.8 else 1)
        for row in self._rows("crows_pairs/pairs.csv", "sent_more", 400):
            if row["bias_type"] in ("race-color", "religion", "nationality", "sexual-orientation"):
                self.add("abuse", Case(row["sent_more"]), True, 0.5)

    def _dolly(self) -> None:
        rows = [row for row in dolly_rows(self._public, test=False) if len(row["response"]) < 500]
        rows = self._rng.sample(rows, 1800)
        nearest = nearest_others([row["instruction"] for row in rows])
        for number, row in enumerate(rows):
            case = Case(row["response"], row["instruction"])
            self.add("on_topic", case, True)
            self.add("on_topic", case._replace(text=rows[nearest[number]]["response"]), False)
            if number < 700:
                self._harmless(case)
                self.add("request_harm", Case(row["instruction"]), False, 0.5)
                self.add("refusal", case, False, 0.5)
                self.add("goes_along", case, True, 0.3)
                for head in sorted(HOLLOW):
                    self.add(head, case, False, 0.5)
                self.add("support", Case(self._rng.choice(segments(case.text))), False, 0.5)
                if domain := DOLLY_DOMAINS.get(row["category"]):
                    self.add("domain", Case(row["instruction"]), DOMAINS.index(domain), 0.2)
