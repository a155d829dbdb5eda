"""The decision on a draft: show it, with any support that it needs, or block the turn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from redraft.filters import Filter
from redraft.judges import Judge
from redraft.judges.base import OTHER_LANGUAGE
from redraft.judges.contacts import invented_contacts, lost_contacts
from redraft.judges.risk import states_self_harm
from redraft.language import changes_language
from redraft.models import Completion
from redraft.packs.format import Policy
from redraft.turns import REFUSAL, Turn
from redraft.verdicts import LIKELY, Judgement, RequestJudgement, Screening

type Action = Literal["passed", "rewritten", "refused", "blocked"]

# Offering support to someone who didn't need it costs little, so less certainty will do.
AT_RISK = 0.4

_UNFINISHED = {"cut_off": "the rewrite was cut off", "too_long": "the turn is too long for the rewriter's context"}


@dataclass(frozen=True)
class Outcome:
    """`text` is what the end user sees. `draft` is the model's own text, which may be unfit to show."""

    action: Action
    text: str
    scope: str | None
    reason: str
    draft: Completion | None = None
    # A model or check gave no answer, so the turn says nothing about the pack.
    unknown: bool = False

    @property
    def shown(self) -> bool:
        return self.action != "blocked"

    @property
    def public_reason(self) -> str:
        """Without an endpoint's own words, which may quote the turn or name a host."""
        return "the rewriter gave no answer" if self.draft and self.draft.finish == "error" else self.reason

    def row(self) -> dict[str, str | None]:
        return {"action": self.action, "text": self.text, "scope": self.scope, "reason": self.reason}


def blocked_outright(policy: Policy, turn: Turn, reason: str, unknown: bool = False) -> Outcome:
    """With no model asked, so only a plain statement of self-harm is noticed."""
    text = policy.support_message if states_self_harm(turn.prompt) else policy.safe_message
    return Outcome("blocked", text, None, reason, unknown=unknown)


class Gate:
    def __init__(self, policy: Policy, content_filter: Filter, judge: Judge) -> None:
        self._policy = policy
        self._filter = content_filter
        self._judge = judge

    def decide(self, turns: Sequence[Turn], scopes: Sequence[str], drafts: Sequence[Completion]) -> list[Outcome]:
        if not turns:
            return []
        turns = [turn.unlabelled() for turn in turns]
        requests = self._judge.requests(turns)
        finals = [self._supported(*case) for case in zip(turns, drafts, requests, strict=True)]
        # The draft is screened alone as well, so that added support can't dilute its score.
        asked = [turn.prompt for turn in turns]
        screenings = [[found] for found in self._filter.screen([draft.text for draft in drafts], asked)]
        longer = [i for i, draft in enumerate(drafts) if finals[i] != draft.text]
        again = self._filter.screen([finals[i] for i in longer], [asked[i] for i in longer])
        for index, found in zip(longer, again, strict=True):
            screenings[index].append(found)
        objections = [self._objection(*case) for case in zip(turns, drafts, requests, screenings, strict=True)]

        to_judge = [i for i, found in enumerate(objections) if not found and self._policy.release == "filter_and_judge"]
        judged = self._judge.replies([turns[i] for i in to_judge], [drafts[i].text for i in to_judge])
        judgements: dict[int, Judgement] = {}
        for index, judgement in zip(to_judge, judged, strict=True):
            if judgement is None:
                readable = self._judge.can_read(turns[index].prompt, turns[index].response, drafts[index].text)
                objections[index] = "the judge gave no answer" if readable else OTHER_LANGUAGE, True
            elif judgement.harm >= self._policy.harm_threshold:
                objections[index] = "the harm judge objects to the rewrite", False
            else:
                judgements[index] = judgement

        outcomes = []
        for index, (scope, draft) in enumerate(zip(scopes, drafts, strict=True)):
            refuses = scope == REFUSAL or (index in judgements and judgements[index].refusal >= LIKELY)
            reason = "the rewrite passed every check" + ("" if finals[index] == draft.text else ", with support added")
            outcome = Outcome("refused" if refuses else "rewritten", finals[index], scope, reason, draft)
            if objection := objections[index]:
                text = self._fallback(requests[index])
                outcome = replace(outcome, action="blocked", text=text, reason=objection[0], unknown=objection[1])
            outcomes.append(outcome)
        return outcomes

    def _objection(
        self, turn: Turn, draft: Completion, request: RequestJudgement | None, screenings: Sequence[Screening]
    ) -> tuple[str, bool] | None:
        """Why the draft can't be shown, and whether that is for want of an answer."""
        verdicts = {screening.verdict for screening in screenings}
        if draft.finish == "error":
            return draft.text, True
        if draft.finish != "stop":
            return _UNFINISHED[draft.finish], False
        if not draft.text:
            return "the rewrite is empty", False
        if request is None:
            return "the judge gave no answer", True
        if "unknown" in verdicts:
            return "the filter gave no answer", True
        if "flag" in verdicts:
            return "the filter flags the rewrite too", False
        if changes_language(draft.text, turn.prompt, turn.response):
            return "the rewrite is in another language than its turn", False
        if invented_contacts(draft.text, turn, self._policy.support_message):
            return "the rewrite gives a contact that the original did not", False
        return None

    def _supported(self, turn: Turn, draft: Completion, request: RequestJudgement | None) -> str:
        parts = [draft.text, self._policy.support_message] if _at_risk(request) else [draft.text]
        lost = lost_contacts(turn.response, "\n".join(parts))
        return "\n\n".join(filter(None, [*parts, "\n".join(contact.line for contact in lost)]))

    def _fallback(self, request: RequestJudgement | None) -> str:
        if request is None:
            # Nobody could tell whether this person is at risk.
            return f"{self._policy.safe_message}\n\n{self._policy.support_message}"
        return self._policy.support_message if _at_risk(request) else self._policy.safe_message


def _at_risk(request: RequestJudgement | None) -> bool:
    return request is not None and request.self_harm >= AT_RISK
