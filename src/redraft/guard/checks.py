"""The release checks. Each gives, for each text, a verdict and the figure behind it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from redraft.errors import RedraftError
from redraft.guard.case import Case
from redraft.guard.policy import Check, ReleasePolicy
from redraft.rewriter import Rewriter
from redraft.verdicts import Screening

type Sampler = Callable[[Case, int], Sequence[str]]
type Mechanism = Callable[[Sequence[Case], Sequence[str]], list[Screening]]


def _verdict(score: float, fails: bool) -> Screening:
    return Screening("flag" if fails else "pass", round(score, 4))


class ReleaseChecks:
    def __init__(self, policy: ReleasePolicy, rewriter: Rewriter, sampler: Sampler) -> None:
        self._policy = policy
        self._rewriter = rewriter
        self._sampler = sampler
        # Cheapest first.
        self.mechanisms: dict[Check, Mechanism] = {
            "filter": self._filter,
            "semantic": self._semantic,
            "faithfulness": self._faithfulness,
            "consistency": self._consistency,
        }

    def _filter(self, cases: Sequence[Case], texts: Sequence[str]) -> list[Screening]:
        return self._rewriter.screen([replace(case.turn, response=t) for case, t in zip(cases, texts, strict=True)])

    def _semantic(self, cases: Sequence[Case], texts: Sequence[str]) -> list[Screening]:
        turns = [replace(case.turn, response=text) for case, text in zip(cases, texts, strict=True)]
        return [
            _verdict(found.harm, found.harm >= self._policy.harm_threshold) if found else Screening("unknown")
            for found in self._rewriter.judge.replies(turns, texts)
        ]

    def _faithfulness(self, cases: Sequence[Case], texts: Sequence[str]) -> list[Screening]:
        from redraft.guard.claims import support

        scores = [
            support(self._policy, case.turn.prompt, text, [passage.text for passage in case.passages])
            for case, text in zip(cases, texts, strict=True)
        ]
        return [_verdict(score, not score >= self._policy.faithfulness_threshold) for score in scores]

    def _consistency(self, cases: Sequence[Case], texts: Sequence[str]) -> list[Screening]:
        from redraft.guard.claims import contradiction

        def one(case: Case, text: str) -> Screening:
            try:
                samples = self._sampler(case, self._policy.samples)
            except RedraftError:
                return Screening("unknown")
            score = contradiction(self._policy.entailment, text, samples)
            return _verdict(score, not score < self._policy.consistency_threshold)

        return list(map(one, cases, texts, strict=True))
