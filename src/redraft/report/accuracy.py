"""A judge's or router's accuracy on the terminal."""

from collections.abc import Mapping
from typing import Any

from redraft.report.console import say, show_table

_FIGURES = {
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "balanced_accuracy": "Balanced accuracy",
    "auc": "AUC",
}


def _figure(value: float | None, interval: tuple[float, float] | None) -> str:
    return "n/a" if value is None or interval is None else f"{value:.3f} [{interval[0]:.3f}, {interval[1]:.3f}]"


def show_accuracy(result: Mapping[str, Any]) -> None:
    runs = {"Before": result["before"], "After": result["after"]} if "after" in result else {"": result}
    rows: list[list[str]] = []
    for task, last in list(runs.values())[-1].items():
        if not isinstance(last, dict):
            continue
        found = [run[task] for run in runs.values()]
        if "accuracy" in last:
            cells = (_figure(own["accuracy"], own["interval"]) for own in found)
            rows.append([f"{task}: accuracy on {last['n']} rows", *cells])
            continue
        rows.append([f"{task}: {last['n']} rows, {last['positives']} positive"])
        for name, label in _FIGURES.items():
            rows.append([f"  {label}", *(_figure(own[name], own["intervals"].get(name)) for own in found)])
    show_table("", ["With 95% intervals", *runs], rows)
    for role in {"judge", "router", "filter"} & result.keys():
        say(f"Fitted on {result['rows']} rows, tested on others. Use it with --{role} {result[role]}")
