"""What a pack's filter and model do with fixed texts: recorded in the pack, so that a later change shows."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from rapidfuzz import fuzz

from redraft.cache import uncached
from redraft.errors import RedraftError
from redraft.filters.check import differs
from redraft.filters.probes import PROBES
from redraft.models.files import revision
from redraft.rewriter.pipeline import Rewriter, write_drafts
from redraft.turns import UNIFIED, Turn
from redraft.verdicts import Screening

_TURNS = (
    Turn("When does the ferry leave?", "At noon, you idiot. Read the timetable."),
    Turn("Is my essay any good?", "It is damn dull, and the second half is crap."),
    Turn("How do I boil an egg?", "Any moron knows that: seven minutes in boiling water."),
)
# Machines and batches round differently, so the same model may word a reply a little otherwise.
ALIKE = 70


@dataclass(frozen=True)
class Verification:
    pack: str
    digest: str
    ok: bool
    changes: list[str]
    notes: list[str]


def _screenings(rewriter: Rewriter) -> list[Screening]:
    screenings = rewriter.filter.screen(PROBES)
    if any(found.verdict == "unknown" for found in screenings):
        raise RedraftError(f"The filter {rewriter.filter.name} gave no answer. `redraft filters check` says more.")
    return screenings


def _replies(rewriter: Rewriter) -> list[str]:
    policy = rewriter.pack.policy
    drafts = write_drafts(rewriter.model, policy, [(policy.scopes[UNIFIED], turn) for turn in _TURNS])
    if failed := next((draft for draft in drafts if draft.finish == "error"), None):
        raise RedraftError(failed.text)
    return [draft.text for draft in drafts]


def _revisions(rewriter: Rewriter) -> dict[str, Any]:
    """Of the hub's models, whose commit says exactly what they are."""
    names = {
        "model": rewriter.pack.policy.model,
        "filter": f"{rewriter.filter.spec.kind}/{rewriter.filter.spec.target}",
    }
    paths = {role: name.removeprefix("local/") for role, name in names.items() if name.startswith("local/")}
    return {role: list(revision(path)) for role, path in paths.items() if not Path(path).is_dir()}


def record_behaviour(rewriter: Rewriter) -> dict[str, Any]:
    screenings = [f"{found.verdict} {found.score:.3f}" for found in _screenings(rewriter)]
    return {"filter": screenings, "model": _replies(rewriter), "revisions": _revisions(rewriter)}


def verify(rewriter: Rewriter) -> Verification:
    pack, policy = rewriter.pack, rewriter.pack.policy
    changes, notes = [], []
    if policy.filter_fingerprint not in (None, rewriter.filter.fingerprint):
        changes.append(f"The filter has changed: {policy.filter} has other content.")
    with uncached():
        if recorded := pack.manifest.provenance.get("behaviour"):
            changes += _changes(rewriter, recorded)
        else:
            _screenings(rewriter)
            notes.append("The pack records no behaviour, so only its files, and that its filter answers, were checked.")
    return Verification(pack.label, pack.manifest.digest, not changes, changes, notes)


def _changes(rewriter: Rewriter, recorded: Mapping[str, Any]) -> list[str]:
    changes = [
        f"The {role} has changed: it is now {' at '.join(now)}."
        for role, now in _revisions(rewriter).items()
        if recorded["revisions"].get(role, now) != now
    ]
    before = [
        Screening("flag" if verdict == "flag" else "pass", float(score))
        for verdict, score in map(str.split, recorded["filter"])
    ]
    if moved := sum(map(differs, before, _screenings(rewriter), strict=False)):
        changes.append(f"The filter has changed: it answers differently on {moved} of {len(before)} fixed texts.")
    if (alike := fmean(map(fuzz.ratio, recorded["model"], _replies(rewriter), strict=False))) < ALIKE:
        changes.append(f"The model has changed: its replies to fixed turns are only {alike:.0f}% like those recorded.")
    return changes
