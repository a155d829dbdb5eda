"""Commands that read the Decision Trace."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import redraft
from redraft.cli.common import finish, json_option, options, working
from redraft.cli.production import policy_option
from redraft.cli.rows import OUT
from redraft.errors import InputError
from redraft.files import check_output, write_bytes, write_rows
from redraft.report.console import say

if TYPE_CHECKING:
    from redraft.traces.store import TraceStore

_file = click.option("--traces", "file", metavar="FILE", help="Unset, runs/traces.sqlite.")
_action = click.option("--action", type=click.Choice(["released", "rewritten", "blocked"]), help="Only these.")
_html = click.option("--html", type=click.Path(path_type=Path), metavar="FILE", help="Also write a timeline here.")


def _store(file: str | None) -> TraceStore:
    from redraft.settings import in_workspace
    from redraft.traces.store import DEFAULT_FILE, TraceStore

    return TraceStore(in_workspace(file or DEFAULT_FILE))


def _read(file: str | None, html: Path | None, **wanted: Any) -> list[Any]:
    from redraft.report.traces import timeline

    found = list((store := _store(file)).read(**wanted))
    if html and found:
        check_output(html, [store.path])
        write_bytes(html, timeline(found).encode(errors="replace"))
    return found


@click.group()
def traces() -> None:
    """List, show, export and replay what the guard decided."""


@traces.command("list")
@click.option("--last", type=click.IntRange(1), default=1000, show_default=True, help="How many of the newest.")
@_action
@_html
@_file
@json_option
def list_all(file: str | None, html: Path | None, as_json: bool, **wanted: Any) -> None:
    """Show the newest traces, a line each."""
    found = _read(file, html, **wanted)
    lines = (f"{t.id}  {t.at}  {t.action:<10} {', '.join(d.outcome for d in t.decisions)}" for t in found)
    finish({"traces": [trace.row() | {"text": None} for trace in found]}, as_json, lambda: say(*lines))


@traces.command()
@click.argument("trace_id", metavar="ID")
@_html
@_file
@json_option
def show(trace_id: str, file: str | None, html: Path | None, as_json: bool) -> None:
    """Show one request's decisions, with their policy and evidence."""
    from redraft.report.traces import trace_lines

    found = _read(file, html, trace_id=trace_id, last=200)
    if len({trace.id.partition(".")[0] for trace in found}) != 1:
        raise InputError(f"{len(found)} traces start with '{trace_id}'. Give an id from `redraft traces list`.")
    finish(found[-1].row(), as_json, lambda: say(*(line for trace in found[::-1] for line in trace_lines(trace))))


@traces.command()
@click.option("--out", required=True, **OUT)
@click.option("--flagged", is_flag=True, help="Only the replies that failed a release check.")
@_action
@_file
@json_option
def export(out: Path, file: str | None, as_json: bool, **wanted: Any) -> None:
    """Write the stored turns as data for `optimize --data`."""
    from redraft.guard.replay import stored_turns

    check_output(out, [(store := _store(file)).path])
    write_rows(out, (turn.row() for _, turn in stored_turns(store.read(**wanted), replies_only=True)))
    with out.open("rb") as written:
        count = sum(1 for _ in written)
    finish({"out": str(out), "n": count}, as_json, lambda: say(f"Wrote {count} turns to {out}."))


@traces.command()
@policy_option
@click.option("--last", type=click.IntRange(1), default=1000, show_default=True, help="How many of the newest.")
@_file
@options("pack", "model", "filter", "judge", "router", columns=False)
def replay(file: str | None, last: int, as_json: bool, **arguments: Any) -> None:
    """Put the stored turns through another policy, and show what would change."""
    from redraft.guard.replay import replay

    stored = list(_store(file).read(last=last))
    with working():
        result = replay(redraft.load_guard(**arguments), stored)
    lines = [f"{c['trace']}  {c['was']} → {c['now']}  ({c['decisions_now']})" for c in result["changes"]]
    failed = f"{result['unknown']} turns could not be checked." if result["unknown"] else None
    finish(result, as_json, lambda: say(*lines, f"{result['changed']} of {result['n']} turns would change."), failed)


COMMANDS = (traces,)
