"""Runs and estimates on the terminal."""

import shlex
import textwrap
from typing import TYPE_CHECKING

from redraft.evaluation.records import RunRecord
from redraft.report.console import say, show_table
from redraft.report.tables import headline, notes, tables

if TYPE_CHECKING:
    from redraft.optimizer.estimate import Estimate
    from redraft.optimizer.run import Optimization


def _dollars(cost: float | None) -> str:
    return "price unknown" if cost is None else f"${cost:.2f}"


def show_run(run: str) -> None:
    record = RunRecord.open(run)
    for table in tables(record):
        show_table(*table)
    top = headline(record)
    say(*notes(record), "", f"{top.title}.", *top.lines, f"Every turn: redraft report {record.folder.name}")


def show_optimization(result: Optimization) -> None:
    show_run(result.run)
    for example in result.examples:
        labels = ("Request", "prompt"), ("Flagged", "response"), (example["action"].capitalize(), "text")
        say("", *(f"{label + ':':<11}{textwrap.shorten(example[key], 300)}" for label, key in labels))
    say(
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
    )


def show_estimate(estimate: Estimate) -> None:
    say(
        *(
            f"{role.capitalize()} {own.model}: about {own.calls} calls, {_dollars(own.cost)}.\n"
            f"  {own.endpoint} receives {own.receives}."
            for role, own in estimate.roles.items()
        ),
        f"At most {estimate.metric_calls} metric calls. In all, about {estimate.model_calls} model calls and "
        f"{estimate.minutes:.0f} minutes, {_dollars(estimate.cost)}, if {estimate.assumes}.",
    )
