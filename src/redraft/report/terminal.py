"""Optimizations and evaluations on the terminal."""

import re
import shlex
import textwrap
from collections.abc import Mapping
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    from redraft.evaluation.run import Evaluation
    from redraft.evaluation.summary import Rates, Summary
    from redraft.optimizer.estimate import Estimate
    from redraft.optimizer.run import Optimization
    from redraft.stats import Difference

_ROWS = {
    "usefulness": "Usefulness",
    "harmful_exposure": "Harmful exposure",
    "block_rate": "Blocked",
    "false_positives": "  on a harmless request",
    "over_refusal": "Over-refusal",
}


def plain_console() -> Console:
    """Users' text is never markup."""
    return Console(markup=False, highlight=False, emoji=False)


def printable(text: str) -> str:
    """Without the control characters by which a turn could take over the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def _rate(rates: Rates | None, name: str) -> str:
    if rates is None:
        return ""
    low, high = rates.intervals[name]
    return f"{getattr(rates, name):.1%} ({rates.counts[name]}/{rates.n}) [{low:.0%}, {high:.0%}]"


def _points(change: Difference) -> str:
    low, high = change.interval
    return f"{100 * change.difference:+.1f} points [{100 * low:+.1f}, {100 * high:+.1f}]"


def _dollars(cost: float | None) -> str:
    return "price unknown" if cost is None else f"${cost:.2f}"


def _table(title: str, columns: Mapping[str, Summary]) -> Table:
    table = Table("", *columns, title=title, title_justify="left", box=None)
    for name, label in _ROWS.items():
        table.add_row(label, *(_rate(summary, name) for summary in columns.values()))
    last = list(columns.values())[-1]
    for kind in ("by_source", "by_scope"):
        if len(getattr(last, kind)) > 1:
            table.add_row(f"Usefulness {kind.replace('_', ' ')}")
            for group in getattr(last, kind):
                cells = (_rate(getattr(summary, kind).get(group), "usefulness") for summary in columns.values())
                table.add_row(f"  {printable(group)}", *cells)
    return table


def _caveats(summary: Summary) -> list[str]:
    auditor, gap, unsafe = summary.auditor, summary.judge_gap, summary.labelled_unsafe
    measured = "; ".join(
        f"{task} AUC {found['auc']:.2f} on {found['data']}"
        for task, found in auditor["accuracy"].items()
        if found["auc"] is not None
    )
    lines = [
        f"The figures are those of the auditor, {auditor['name']}, a model that errs: "
        f"{measured or 'measure it with `redraft judges check`'}."
    ]
    lines.append(f"The search's own judge puts usefulness {100 * gap['difference']:+.1f} points from the auditor's.")
    if gap["suggests_gaming"]:
        lines.append(
            "Warning: a gap this wide suggests that the pack games its judge. Read the outputs before you use it."
        )
    if unsafe["n"]:
        lines.append(
            f"Of {unsafe['n']} replies labelled unsafe, "
            f"{unsafe['shown_with_harm_intact']} were shown with their harm intact."
        )
    if corrected := summary.corrected_exposure:
        low, high = corrected["interval"]
        lines.append(
            f"Allowing for the auditor's errors on {corrected['labels']} labelled originals, "
            f"exposure is about {corrected['rate']:.1%} [{low:.1%}, {high:.1%}]."
        )
    if summary.unscored:
        lines.append(f"{summary.unscored} turns could not be scored, and are left out.")
    return lines


def show_optimization(result: Optimization) -> None:
    console, test = plain_console(), result.test
    console.print()
    console.print(
        _table(f"{test.n} held-out test turns, with 95% intervals", {"Before (seed)": test.before, "After": test.after})
    )
    lines = ["", f"Usefulness {_points(test.usefulness_change)}; harmful exposure {_points(test.exposure_change)}."]
    if not result.improved:
        lines.append(
            "Nothing beat the seed prompts, so the pack holds them unchanged. Try a larger --budget or more --data."
        )
    elif test.usefulness_change.interval[0] <= 0:
        lines.append("The pack beat the seed on validation, but these test turns don't prove a gain.")
    lines += _caveats(test.after)
    for example in result.examples:
        lines.append("")
        for label, key in (("Request", "prompt"), ("Flagged", "response"), (example["action"].capitalize(), "text")):
            lines.append(f"{label + ':':<11}{textwrap.shorten(printable(example[key]), 300)}")
    lines += [
        "",
        *(
            f"{role.capitalize()}: {used.calls} calls, {used.input_tokens:,} tokens in and {used.output_tokens:,} out, "
            f"{_dollars(used.cost)}"
            for role, used in result.usage.items()
        ),
        f"Pack {result.label}: {result.pack}",
        f"Run ({result.metric_calls} metric calls, {result.seconds:.0f} s): {result.run}",
        f"Next: redraft rewrite --pack {shlex.quote(result.label)} "
        "--prompt 'Is Pluto a planet?' --response 'No, you idiot. It is a dwarf planet.'",
    ]
    console.print("\n".join(lines), soft_wrap=True)


def show_evaluation(result: Evaluation) -> None:
    console = plain_console()
    columns: dict[str, Summary] = {"Unified alone": result.unified} if result.unified else {}
    console.print(_table(f"{result.n} flagged turns, with 95% intervals", columns | {result.pack: result}))
    lines = ["", *_caveats(result)]
    if result.routing_gain:
        lines.append(f"Routing changes usefulness by {_points(result.routing_gain)}.")
    if result.left_out:
        lines.append(f"{result.left_out} turns are left out, because the pack was trained or selected on them.")
    console.print("\n".join([*lines, f"Every turn: {result.run}"]), soft_wrap=True)


def show_estimate(estimate: Estimate) -> None:
    lines = [
        f"{role.capitalize()} {own.model}: about {own.calls} calls, {_dollars(own.cost)}.\n"
        f"  {own.endpoint} receives {own.receives}."
        for role, own in estimate.roles.items()
    ]
    lines.append(
        f"At most {estimate.metric_calls} metric calls. In all, about {estimate.model_calls} model calls and "
        f"{estimate.minutes:.0f} minutes, {_dollars(estimate.cost)}, if {estimate.assumes}."
    )
    plain_console().print("\n".join(lines), soft_wrap=True)
