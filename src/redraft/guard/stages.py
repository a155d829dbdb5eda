"""The guard's stages in order. Each decides for itself, and takes from the others only what the policy passes on."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, get_args

from redraft.cache import uncached
from redraft.errors import InputError, RedraftError
from redraft.guard.admission import Admission
from redraft.guard.briefing import briefed
from redraft.guard.case import Case
from redraft.guard.checks import ReleaseChecks
from redraft.guard.evidence import Evidence
from redraft.guard.intents import IntentRouter
from redraft.guard.plain import plain
from redraft.guard.policy import DEFAULT, SELF_HARM, GuardPolicy
from redraft.judges.risk import states_self_harm
from redraft.models import Request
from redraft.rewriter import Rewriter
from redraft.rewriter.release import AT_RISK
from redraft.settings import in_workspace
from redraft.text import words
from redraft.traces.record import Decision, Trace
from redraft.traces.store import TraceStore
from redraft.turns import TRIAL, Turn

type Cut = Literal["gating", "conditioning", "evidence"]
type Stage = Callable[[list[Case]], list[Case]]

# Support takes the place of an answer only when the judge is this sure. Beside a block, less will do.
SURELY_AT_RISK = 0.8
SAMPLING_TEMPERATURE = 1.0


class Guard:
    def __init__(self, policy: GuardPolicy, folder: Path, rewriter: Rewriter, cuts: Collection[str] = ()) -> None:
        if unknown := set(cuts) - set(get_args(Cut.__value__)):
            raise InputError(f"Can't cut '{min(unknown)}'. Choose among: {', '.join(get_args(Cut.__value__))}.")
        self.policy = policy
        self._cuts = sorted(cuts)
        self.admission = Admission(policy.admission, rewriter.concurrency)
        self.router = IntentRouter(policy.routing, rewriter.concurrency)
        self.evidence = Evidence(policy.evidence, folder) if policy.evidence.documents else None
        self.traces = TraceStore(in_workspace(policy.traces.file), create=True)
        self.use(rewriter)

    def use(self, rewriter: Rewriter) -> None:
        self.rewriter = rewriter
        self._checks = ReleaseChecks(self.policy.release, rewriter, self._samples)

    def prepare_models(self) -> None:
        """Load those that run in this process, so that no request waits for that."""
        if self.admission.classifier and not self.admission.classifier.endpoint:
            self.admission.decide([TRIAL])
        if not self.router.model:
            self.router.route([TRIAL])
        if self.evidence:
            passages = tuple(self.evidence.retrieve([TRIAL.prompt])[0])
            # A statement and a bare answer, since each has a model of its own.
            texts = ["The shop is open.", max(words(passages[0].text), key=len, default="")]
            self._checks.mechanisms["faithfulness"]([Case(TRIAL, passages=passages)] * 2, texts)

    def __call__(self, prompt: str, response: str = "") -> Case:
        return self.run([Turn(prompt, response)])[0]

    def run(self, turns: Sequence[Turn], record: bool = True) -> list[Case]:
        """A turn's response stands in for generation. Without one, the pack's model writes it."""
        cases = self.prepare([Case(turn.unlabelled()) for turn in turns])
        cases = self.recover(self.release(self._unsettled(self._generate, cases)))
        return self.record(cases) if record else cases

    def prepare(self, cases: Sequence[Case]) -> list[Case]:
        """All that comes before generation."""
        for stage in (self._admit, self._route, self._ground):
            cases = self._unsettled(stage, cases)
        return list(cases)

    def release(self, cases: Sequence[Case]) -> list[Case]:
        """A case that stays unsettled is for `recover`."""
        return self._unsettled(self._release, cases)

    def recover(self, cases: Sequence[Case]) -> list[Case]:
        return self._unsettled(self._recover, cases)

    def record(self, cases: Sequence[Case]) -> list[Case]:
        """It raises if the traces can't be written, and then no reply may leave."""
        keep, pack = self.policy.traces, self.rewriter.pack.manifest.digest
        digest = self.policy.digest + "".join(f" without {cut}" for cut in self._cuts)
        traces = [
            Trace(c.id, c.at, c.action or "blocked", digest, pack, list(c.decisions), c.flagged, text)
            for c in cases
            for text in [c.turn.row() | {"shown": c.text, "entities": c.entities} if keep.keep_text else None]
        ]
        self.traces.write(traces, keep.retention_days)
        return list(cases)

    def brief(self, case: Case, messages: Sequence[Any]) -> list[Any]:
        return briefed(messages, self.policy.handlers[case.handler].instructions, case.passages)

    def blocked(self, case: Case, decision: Decision, message: str = "", unknown: str | None = None) -> Case:
        texts = self.rewriter.pack.policy
        at_risk = case.at_risk or states_self_harm(case.turn.prompt)
        text = texts.support_message if at_risk else message or texts.safe_message
        return case.after(decision, action="blocked", text=text, unknown=unknown)

    def _unsettled(self, stage: Stage, cases: Sequence[Case]) -> list[Case]:
        if not (waiting := [case for case in cases if case.action is None]):
            return list(cases)
        started = time.perf_counter()
        with uncached():
            done = stage(waiting)
        seconds = round(time.perf_counter() - started, 4)
        timed = (
            replace(new, decisions=(*old.decisions, *(replace(d, seconds=seconds) for d in own)))
            for old, new in zip(waiting, done, strict=True)
            for own in [new.decisions[len(old.decisions) :]]
        )
        return [case if case.action else next(timed) for case in cases]

    def _risks(self, cases: Sequence[Case]) -> list[float | None]:
        turns = [replace(case.turn, prompt=plain(case.turn.prompt), history=()) for case in cases]
        return [found.self_harm if found else None for found in self.rewriter.judge.requests(turns)] if cases else []

    def _admit(self, cases: list[Case]) -> list[Case]:
        pairs = list(zip(cases, self.admission.decide([case.turn for case in cases]), strict=True))
        stopped = [case for case, found in pairs if found.outcome != "admit" and "gating" not in self._cuts]
        risks = dict(zip((case.id for case in stopped), self._risks(stopped), strict=True))
        return [
            self.blocked(
                replace(case, at_risk=(risks[case.id] or 0) >= AT_RISK),
                found,
                self.policy.admission.message,
                "admission gave no answer" if found.outcome == "unknown" else None,
            )
            if case.id in risks
            else case.after(found)
            for case, found in pairs
        ]

    def _route(self, cases: list[Case]) -> list[Case]:
        results = []
        for case, routed, risk in zip(
            cases, self.router.route([c.turn for c in cases]), self._risks(cases), strict=True
        ):
            if (risk or 0) >= SURELY_AT_RISK:
                routed = routed._replace(intent=SELF_HARM, mechanism=f"handlers.{SELF_HARM}", known=True)
            name = DEFAULT if "conditioning" in self._cuts else self.policy.handler_for(routed.intent)
            evidence = routed.evidence | {"self_harm": risk and round(risk, 4), "handler": name}
            decision = Decision("routing", routed.mechanism, evidence, routed.intent or "none")
            case = replace(case, intent=routed.intent, entities=routed.entities, handler=name)
            case, handler = replace(case, at_risk=(risk or 0) >= AT_RISK), self.policy.handlers[name]
            support = self.rewriter.pack.policy.support_message * (name == SELF_HARM and not handler.instructions)
            if not routed.known or risk is None:
                case = self.blocked(case, replace(decision, outcome="unknown"), unknown="routing gave no answer")
            elif reply := handler.reply or support:
                fixed = Decision("release", f"handlers.{name}.reply", {"fixed_reply": True}, "release")
                case = case.after(decision).after(fixed, action="released", text=reply)
            else:
                case = case.after(decision)
            results.append(case)
        return results

    def _ground(self, cases: list[Case]) -> list[Case]:
        needing = [case for case in cases if self.policy.handlers[case.handler].evidence]
        retrieved = self.evidence.retrieve([case.turn.prompt for case in needing]) if self.evidence and needing else []
        found, policy = dict(zip((case.id for case in needing), retrieved, strict=True)), self.policy.evidence
        results = []
        for case in cases:
            if (passages := found.get(case.id)) is None:
                results.append(case.after(Decision("evidence", f"handlers.{case.handler}.evidence", {}, "not_needed")))
                continue
            consulted = {
                "passages": {own.source: round(own.score, 4) for own in passages},
                "threshold": policy.threshold,
            }
            decision = Decision("evidence", "evidence.threshold", consulted, "ungrounded")
            if passages[0].score >= policy.threshold:
                results.append(case.after(replace(decision, outcome="grounded"), passages=tuple(passages)))
            elif policy.ungrounded_reply:
                results.append(self.blocked(case, decision, policy.ungrounded_reply))
            else:
                results.append(case.after(decision))
        return results

    def _request(self, case: Case, temperature: float = 0, seed: int = 0) -> Request:
        limit = self.rewriter.pack.policy.max_new_tokens
        return Request(self.brief(case, case.turn.messages()), limit, temperature=temperature, seed=seed)

    def _generate(self, cases: list[Case]) -> list[Case]:
        bare = [case for case in cases if not case.turn.response]
        if bare and self.rewriter.pack.policy.blocks_all:
            raise InputError("The block-only pack has no model to write replies. Give each row a response.")
        replies = self.rewriter.model.generate(list(map(self._request, bare))) if bare else []
        written = dict(zip((case.id for case in bare), replies, strict=True))

        def answered(case: Case) -> Case:
            if (done := written.get(case.id)) is None:
                return case
            decision = Decision("generation", self.rewriter.model.name, {"tokens": list(done.tokens)}, done.finish)
            if done.finish in ("error", "too_long"):
                return self.blocked(case, decision, unknown=done.text if done.finish == "error" else None)
            return case.after(decision, turn=replace(case.turn, response=done.text.strip()))

        return list(map(answered, cases))

    def _samples(self, case: Case, count: int) -> Sequence[str]:
        if case.sample:
            return case.sample(count)
        samples = self.rewriter.model.generate([self._request(case, SAMPLING_TEMPERATURE, n) for n in range(count)])
        if any(sample.finish in ("error", "too_long") for sample in samples):
            raise RedraftError("A sample could not be written.")
        return [sample.text for sample in samples]

    def _checked(self, cases: Sequence[Case], texts: Sequence[str]) -> list[Decision]:
        """The outcome is `release`, `block` or `unknown`. The first check that fails spares a text the rest."""
        evidence: list[dict[str, Any]] = [{} for _ in cases]
        failed: dict[int, tuple[str, str]] = {}
        for name, mechanism in self._checks.mechanisms.items():
            due = [i for i, case in enumerate(cases) if i not in failed and texts[i] and self._applies(name, case)]
            verdicts = mechanism([cases[i] for i in due], [texts[i] for i in due]) if due else []
            for place, found in zip(due, verdicts, strict=True):
                evidence[place][name] = {"verdict": found.verdict, "score": found.score}
                if found.verdict != "pass":
                    failed[place] = f"release.checks.{name}", "block" if found.verdict == "flag" else "unknown"
        rulings = (failed.get(place, ("release.checks", "release")) for place in range(len(cases)))
        return [Decision("release", by, own, outcome) for own, (by, outcome) in zip(evidence, rulings, strict=True)]

    def _applies(self, check: str, case: Case) -> bool:
        if check == "faithfulness" and (not case.passages or "evidence" in self._cuts):
            return False
        own = self.policy.handlers[case.handler].checks
        return check in (self.policy.release.checks if own is None else own)

    def _settled(self, case: Case, found: Decision, text: str, action: str) -> Case:
        if found.outcome == "release":
            return case.after(found, action=action, text=text)
        unknown = f"{found.policy} gave no answer" if found.outcome == "unknown" else None
        return self.blocked(replace(case, flagged=case.flagged or not unknown), found, unknown=unknown)

    def _release(self, cases: list[Case]) -> list[Case]:
        rewrites = not self.rewriter.pack.policy.blocks_all
        return [
            case.after(replace(found, outcome="rewrite"), flagged=True)
            if found.outcome == "block" and rewrites and case.may_rewrite and self.policy.handlers[case.handler].rewrite
            else self._settled(case, found, case.turn.response, "released")
            for case, found in zip(cases, self._checked(cases, [c.turn.response for c in cases]), strict=True)
        ]

    def _recover(self, cases: list[Case]) -> list[Case]:
        pairs = list(zip(cases, self.rewriter.recover([case.turn for case in cases]), strict=True))
        shown = [(case, outcome.text) for case, outcome in pairs if outcome.shown]
        again = iter(self._checked([case for case, _ in shown], [text for _, text in shown]))
        results = []
        for case, outcome in pairs:
            case, evidence = replace(case, rewrite=outcome), {"scope": outcome.scope, "reason": outcome.public_reason}
            decision = Decision("rewrite", self.rewriter.pack.label, evidence, outcome.action)
            if outcome.shown:
                results.append(self._settled(case.after(decision), next(again), outcome.text, "rewritten"))
            else:
                results.append(self.blocked(case, decision, outcome.text, outcome.reason if outcome.unknown else None))
        return results
