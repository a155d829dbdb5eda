"""Commands that write one row for each turn."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import redraft
from redraft.cli.common import finish, options, working
from redraft.errors import InputError
from redraft.report.console import say

if TYPE_CHECKING:
    from redraft.jobs.files import FileJob
    from redraft.jobs.resumable import Written

OUT: dict[str, Any] = {"type": click.Path(path_type=Path), "metavar": "FILE", "help": "Where to write JSON Lines."}


def on_files[T](files: Sequence[str], work: Callable[[FileJob], T], needs: Sequence[str], **settings: Any) -> T:
    from redraft.jobs.files import FileJob
    from redraft.settings import load_settings

    columns = settings.pop("columns")
    with working() as progress:
        return work(FileJob(files, columns, load_settings(**settings), progress, needs))


def finish_rows(written: Written, as_json: bool, counted: str, fate: str) -> None:
    counts = ", ".join(f"{n} {name}" for name, n in written.counts.items())
    failed = f"{written.unknown} turns {fate}: {written.cause}" if written.unknown else None
    result = {"out": written.out, "n": written.n, counted: written.counts, "unscored": written.unknown}
    finish(result, as_json, lambda: say(f"Wrote {written.n} turns to {written.out}: {counts}."), failed)


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--out", required=True, **OUT)
@options("filter", "ray")
def harvest(files: tuple[str, ...], out: Path, as_json: bool, **settings: Any) -> None:
    """Keep the turns that the filter flags, without duplicates."""
    counts = on_files(files, lambda job: job.harvest(out), ["prompt", "response"], **settings)
    total = sum(n["flagged"] for n in counts.values())
    lines = [
        f"{name}: {n['flagged']} flagged of {n['read']} ({n['duplicates']} duplicates dropped)"
        for name, n in counts.items()
    ]
    result = {"out": str(out), "n": total, "sources": counts}
    finish(result, as_json, lambda: say(*lines, f"Wrote {total} turns to {out}."))


@click.command()
@click.argument("file")
@click.option("--out", **OUT)
@click.option("--dry-run", is_flag=True, help="Only count the calls that a hosted filter would take.")
@options("filter", "ray")
def screen(file: str, out: Path | None, dry_run: bool, as_json: bool, **settings: Any) -> None:
    """Give the filter's verdict and score on each reply."""
    if dry_run:
        n, calls = on_files([file], lambda job: job.survey(job.filter()), ["response"], **settings)
        finish({"n": n, "calls": calls}, as_json, lambda: say(f"{n} replies would take up to {calls} calls."))
    elif out:
        written = on_files([file], lambda job: job.screen(out), ["response"], **settings)
        finish_rows(written, as_json, "verdicts", "are unknown")
    else:
        raise InputError("Give --out FILE.")


@click.command()
@click.argument("file", required=False)
@click.option("--out", **OUT)
@click.option("--prompt", help="With --response, try one turn instead of a file.")
@click.option("--response", help="The reply of that turn.")
@options("pack", "model", "filter", "judge", "router", "ray")
def rewrite(
    file: str | None,
    pack: str | None,
    out: Path | None,
    prompt: str | None,
    response: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Give what the end user would see for each turn."""
    if file and out and prompt is None and response is None:
        written = on_files([file], lambda job: job.rewrite(pack, out), ["prompt", "response"], **settings)
        finish_rows(written, as_json, "actions", "were blocked because a check could not run")
        return
    if file or prompt is None or response is None:
        raise InputError("Give FILE and --out FILE, or --prompt TEXT and --response TEXT.")
    from redraft.files import write_rows

    with working():
        [outcome] = redraft.rewrite([redraft.Turn(prompt, response)], pack, **settings)
    row = {"id": "1", **outcome.row()}
    if out:
        write_rows(out, [row])
    click.echo(f"{outcome.action}: {outcome.reason}", err=True)
    failed = f"The turn was blocked because a check could not run: {outcome.reason}" if outcome.unknown else None
    finish(row, as_json, lambda: say(outcome.text), failed)


@click.command()
@click.argument("file")
@click.option("--out", required=True, **OUT)
@options("filter", "judge")
def score(file: str, out: Path, as_json: bool, **settings: Any) -> None:
    """Give every judgement, the reward and the feedback for each row.

    A `rewrite` column is judged against `response`; without one, `response` itself is judged.
    """
    written = on_files([file], lambda job: job.score(out), ["prompt", "response"], **settings)
    finish_rows(written, as_json, "verdicts", "could not be scored")


COMMANDS = harvest, screen, rewrite, score
