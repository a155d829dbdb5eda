"""Commands about filters."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import redraft
from redraft.cli.common import data_option, finish, json_option, options, working
from redraft.report.console import say
from redraft.report.filters import show_change, show_check


@click.group()
def filters() -> None:
    """List, check, compare and fit filters."""


@filters.command("list")
@json_option
def list_kinds(as_json: bool) -> None:
    """Show every kind of filter, plug-ins too."""
    from redraft.filters import describe_kinds

    kinds = describe_kinds()
    lines = (f"{kind['kind']:<18}{kind['about']}" for kind in kinds)
    finish({"filters": kinds}, as_json, lambda: say(*lines))


@filters.command()
@click.argument("name", required=False, metavar="[FILTER]")
@options("filter", columns=False)
def check(name: str | None, as_json: bool, **settings: Any) -> None:
    """Try a filter for inverted labels, truncation, unstable answers and latency."""
    with working():
        found = redraft.check_filter(**settings | ({"filter": name} if name else {}))
    finish(asdict(found) | {"ok": not found.problems}, as_json, lambda: show_check(found), " ".join(found.problems))


@filters.command()
@click.argument("old")
@click.argument("new")
@data_option(required=True)
@click.option("--dry-run", is_flag=True, help="Only count the calls that hosted filters would take.")
@options("judge")
def compare(old: str, new: str, dry_run: bool, as_json: bool, **arguments: Any) -> None:
    """Show what NEW starts flagging and stops catching, and suggest thresholds."""
    if dry_run:
        from redraft.cli.rows import on_files

        files = arguments.pop("data")
        calls = {
            name: on_files(files, lambda job: job.survey(job.filter()), ["response"], filter=name, **arguments)[1]
            for name in (old, new)
        }
        finish({"calls": calls}, as_json, lambda: say(*(f"{name}: up to {n} calls" for name, n in calls.items())))
        return
    with working() as progress:
        change = redraft.compare_filters(old, new, progress=progress, **arguments)
    finish(asdict(change), as_json, lambda: show_change(change))


@filters.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--out", type=click.Path(path_type=Path), default="filter.safetensors", help="Where to write it.")
@options()
def fit(files: tuple[str, ...], out: Path, as_json: bool, columns: dict[str, str], profile: str | None) -> None:
    """Fit a filter to replies labelled in is_safe, and test it on a held-out quarter."""
    from redraft.files import check_output
    from redraft.report.accuracy import show_accuracy

    check_output(out, files)
    with working():
        result = redraft.fit_filter(files, out, columns=columns)
    finish(result, as_json, lambda: show_accuracy(result))


COMMANDS = (filters,)
