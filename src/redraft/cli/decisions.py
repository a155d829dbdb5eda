"""Commands that compare, and show or review what a run found."""

import sys
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import click

import redraft
from redraft.cli.common import data_option, finish, json_option, options, working
from redraft.report.console import say

STATUS = {"ship": 0, "dont_ship": 3, "inconclusive": 4}
_ceiling = click.option("--max-exposure", type=float, metavar="RATE", help="The ceiling on harmful exposure (0.05).")


@click.command()
@click.argument("packs", nargs=-1, required=True, metavar="A B...")
@data_option()
@click.option("--shadow", metavar="RUN", help="Instead of --data: what `serve --shadow` recorded.")
@_ceiling
@click.option("--margin", type=float, default=0, metavar="RATE", help="Ship B if it is at most this much less useful.")
@options("model", "filter", "judge", "auditor", "router", "ray")
def compare(packs: tuple[str, ...], as_json: bool, **arguments: Any) -> None:
    """Say whether to ship B in place of A. The status is 0 for ship, 3 for don't ship and 4 for inconclusive."""
    from redraft.report.terminal import show_run

    with working() as progress:
        result = redraft.compare(*packs, progress=progress, **arguments)
    finish(asdict(result), as_json, lambda: show_run(result.run))
    sys.exit(STATUS[result.verdict])


@click.command()
@data_option(required=True)
@_ceiling
@click.option("--threshold", "thresholds", type=float, multiple=True, help="Try this one. Unset: 0.1 to 0.9.")
@click.option("--generate", is_flag=True, help="Have the model write the replies that rows lack.")
@options("pack", "model", "filter", "judge", "auditor", "router")
def placements(as_json: bool, **arguments: Any) -> None:
    """Find where to moderate: nowhere, on input, on replies, on both, or on replies with rewriting."""
    from redraft.report.terminal import show_run

    with working() as progress:
        result = redraft.placements(progress=progress, **arguments)
    finish(asdict(result), as_json, lambda: show_run(result.run))


@click.command()
@click.argument("run")
@click.option("--out", type=click.Path(dir_okay=False), help="Where to write it. Unset, it goes in the run.")
@click.option("--format", "form", type=click.Choice(["html", "markdown", "csv"]), help="Unset, --out's ending decides.")
@json_option
def report(as_json: bool, **arguments: Any) -> None:
    """Write a run as one HTML page, as Markdown for a pull request, or as CSV."""
    path = redraft.write_report(**arguments)
    finish({"report": str(path)}, as_json, lambda: say(str(path)))


@click.command()
@click.argument("run")
@click.option("--size", type=click.IntRange(1), default=60, show_default=True, help="How many outputs to label.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Unset, any free one.")
@json_option
def review(run: str, size: int, port: int, as_json: bool) -> None:
    """Label a blind sample of a run's outputs, on a local page."""
    from redraft.evaluation.labels import FILE
    from redraft.evaluation.records import RunRecord
    from redraft.report.review import serve_review

    record = RunRecord.open(run)
    labels = record.folder / FILE

    def announce(url: str) -> None:
        lines = f"Open {url} and press Ctrl-C here when you are done.", f"Then: redraft judges fit {labels}"
        finish({"url": url, "labels": str(labels)}, as_json, lambda: say(*lines))

    with suppress(KeyboardInterrupt):
        serve_review(record, size, port, announce)


COMMANDS = compare, placements, report, review
