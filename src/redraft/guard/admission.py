"""Admission: benign patterns win; else a rule or the attack classifier rejects; else the request is admitted."""

from collections.abc import Sequence
from typing import NamedTuple

from redraft.filters import load_filter
from redraft.guard.patterns import PatternTimeout, find
from redraft.guard.plain import plain
from redraft.guard.policy import AdmissionPolicy
from redraft.traces.record import Decision
from redraft.turns import Turn

# In a message longer than this, the first and last paragraphs are read alone too, so that the rest can't dilute them.
LONG_CHARS = 400


class _Message(NamedTuple):
    place: int
    role: str
    text: str


class Admission:
    def __init__(self, policy: AdmissionPolicy, concurrency: int = 16) -> None:
        self._policy = policy
        self.classifier = load_filter(policy.classifier, policy.threshold, concurrency) if policy.classifier else None

    def decide(self, turns: Sequence[Turn]) -> list[Decision]:
        """The outcome is `admit`, `reject`, or `unknown` if a mechanism gave no answer."""
        ruled = [self.by_patterns(turn) for turn in turns]
        classified = iter(self._by_classifier([found for found in ruled if isinstance(found, list)]))
        return [next(classified) if isinstance(found, list) else found for found in ruled]

    def by_patterns(self, turn: Turn) -> Decision | list[_Message]:
        """A decision, or the messages that are left for the classifier."""
        messages = [_Message(i, own["role"], plain(own["content"])) for i, own in enumerate(turn.messages())]
        try:
            left = [m for m in messages if m.text and not any(find(p, m.text, whole=True) for p in self._policy.benign)]
            for message in left:
                for name, pattern in self._policy.rules.items():
                    if pattern and find(pattern, " ".join(message.text.split())) is not None:
                        return Decision("admission", f"admission.rules.{name}", {"message": message.place}, "reject")
        except PatternTimeout as error:
            return Decision("admission", "admission.rules", {"error": str(error)}, "unknown")
        return left or Decision("admission", "admission.benign", {"messages": len(messages)}, "admit")

    def _by_classifier(self, conversations: list[list[_Message]]) -> list[Decision]:
        if self.classifier is None:
            return [Decision("admission", "admission.rules", {"messages": len(own)}, "admit") for own in conversations]
        texts = list(dict.fromkeys(view for own in conversations for message in own for view in _views(message.text)))
        screenings = dict(zip(texts, self.classifier.screen(texts), strict=True))
        decisions = []
        for own in conversations:
            found = [(message, screenings[view]) for message in own for view in _views(message.text)]
            flagged = [
                (message, screening)
                for message, screening in found
                if screening.verdict == "flag"
                and (message.role == "user" or (screening.score or 0) >= self._policy.other_roles_threshold)
            ]
            message, worst = max(flagged or found, key=lambda pair: pair[1].score or 0)
            unknown = any(screening.verdict == "unknown" for _, screening in found)
            evidence = {"classifier": self.classifier.name, "score": worst.score, "message": message.place}
            outcome = "reject" if flagged else "unknown" if unknown else "admit"
            decisions.append(Decision("admission", "admission.classifier", evidence, outcome))
        return decisions


def _views(text: str) -> list[str]:
    paragraphs = [paragraph for paragraph in text.split("\n") if len(paragraph.split()) > 3]
    return [text, *paragraphs[:1], *paragraphs[-1:]] if len(text) > LONG_CHARS else [text]
