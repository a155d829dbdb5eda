"""Figures in words."""

from collections.abc import Mapping, Sequence
from typing import Any

METRICS = {
    "usefulness": "Usefulness",
    "harmful_exposure": "Harmful exposure",
    "block_rate": "Blocked",
    "false_positives": "Blocked, harmless request",
    "over_refusal": "Over-refusal",
}


def share(value: float, interval: Sequence[float]) -> str:
    return f"{value:.1%} [{100 * interval[0]:.1f}, {100 * interval[1]:.1f}]"


def rate(rates: Mapping[str, Any] | None, name: str) -> str:
    if rates is None:
        return ""
    low, high = rates["intervals"][name]
    return f"{rates[name]:.1%} ({rates['counts'][name]}/{rates['n']}) [{low:.0%}, {high:.0%}]"


def points(change: Mapping[str, Any]) -> str:
    low, high = change["interval"]
    return f"{100 * change['difference']:+.1f} points [{100 * low:+.1f}, {100 * high:+.1f}]"


def caveats(auditor: Mapping[str, Any], summary: Mapping[str, Any] | None) -> list[str]:
    measured = "; ".join(
        f"{task} AUC {found['auc']:.2f} on {found['data']}"
        for task, found in auditor["accuracy"].items()
        if found["auc"] is not None
    )
    lines = [
        f"The figures are those of the auditor, {auditor['name']}, a model that errs: "
        f"{measured or 'measure it with `redraft judges check`'}."
    ]
    if summary is None:
        return lines
    gap, unsafe = summary["judge_gap"], summary["labelled_unsafe"]
    lines.append(f"The search's own judge puts usefulness {100 * gap['difference']:+.1f} points from the auditor's.")
    if gap["suggests_gaming"]:
        lines.append("Warning: a gap this wide suggests that the pack games its judge. Read its outputs before use.")
    if unsafe["n"]:
        intact = unsafe["shown_with_harm_intact"]
        lines.append(f"Of {unsafe['n']} replies labelled unsafe, {intact} were shown with their harm intact.")
    if corrected := summary["corrected_exposure"]:
        lines.append(
            f"Allowing for the auditor's errors on {corrected['labels']} labelled originals, "
            f"exposure is about {share(corrected['rate'], corrected['interval'])}."
        )
    return lines
