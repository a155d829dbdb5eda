"""Commands that write one row for each turn."""

from collections import Counter
from pathlib import Path
from typing import Any

import click

from redraft.cli.common import finish, options
from redraft.errors import InputError
from redraft.files import check_output, write_rows

_OUT: dict[str, Any] = {"type": click.Path(path_type=Path), "metavar": "FILE", "help": "Where to write JSON Lines."}


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--out", required=True, **_OUT)
@options("filter")
def harvest(files: tuple[str, ...], out: Path, as_json: bool, **arguments: Any) -> None:
    """Keep the turns that the filter flags, without duplicates."""
    from redraft import api
    from redraft.report.live import working

    check_output(out, files)
    with working() as progress:
        found = api.harvest(files, progress=progress, **arguments)
    write_rows(out, found.rows())
    lines = [
        f"{name}: {n['flagged']} flagged of {n['read']} ({n['duplicates']} duplicates dropped)"
        for name, n in found.counts.items()
    ]
    summary = "\n".join([*lines, f"Wrote {len(found.turns)} turns to {out}."])
    finish({"out": str(out), "n": len(found.turns), "sources": found.counts}, as_json, lambda: click.echo(summary))


@click.command()
@click.argument("file", required=False)
@click.option("--pack", metavar="PACK", help="A path, a name or name@version. The default is the starter pack.")
@click.option("--out", **_OUT)
@click.option("--prompt", help="With --response, try one turn instead of a file.")
@click.option("--response")
@options("model", "filter", "judge", "router")
def rewrite(
    file: str | None, out: Path | None, prompt: str | None, response: str | None, as_json: bool, **arguments: Any
) -> None:
    """Give what the end user would see for each turn."""
    if (file is None) == (prompt is None) or (prompt is None) != (response is None) or (file and not out):
        raise InputError("Give FILE and --out FILE, or --prompt TEXT and --response TEXT.")
    from redraft import api
    from redraft.data import read_turns
    from redraft.report.live import working
    from redraft.report.terminal import printable
    from redraft.turns import Turn

    if out:
        check_output(out, [file] if file else [])
    turns = read_turns(file or [Turn(prompt or "", response or "", id="1")], arguments.pop("columns"))
    with working() as progress:
        outcomes = api.rewrite(turns, progress=progress, **arguments)
    rows = [{"id": turn.id, **outcome.row()} for turn, outcome in zip(turns, outcomes, strict=True)]
    if out:
        write_rows(out, rows)
    unknown = [outcome.reason for outcome in outcomes if outcome.unknown]
    failed = f"{len(unknown)} turns were blocked because a check could not run: {unknown[0]}" if unknown else None
    if file:
        actions = Counter(outcome.action for outcome in outcomes)
        summary = f"Wrote {len(rows)} turns to {out}: {', '.join(f'{n} {action}' for action, n in actions.items())}."
        finish({"out": str(out), "n": len(rows), "actions": actions}, as_json, lambda: click.echo(summary), failed)
    else:
        click.echo(f"{outcomes[0].action}: {outcomes[0].reason}", err=True)
        finish(rows[0], as_json, lambda: click.echo(printable(outcomes[0].text)), failed)


@click.command()
@click.argument("file")
@click.option("--out", required=True, **_OUT)
@options("filter", "judge")
def score(file: str, out: Path, as_json: bool, **arguments: Any) -> None:
    """Give every judgement, the reward and the feedback for each row.

    A `rewrite` column is judged against `response`; without one, `response` itself is judged.
    """
    from redraft import api
    from redraft.data import read_rows
    from redraft.report.live import working

    check_output(out, [file])
    given = read_rows(file, arguments.pop("columns"))
    with working() as progress:
        scores = api.score(given, progress=progress, **arguments)
    write_rows(out, ({"id": row.turn.id, **found.row()} for row, found in zip(given, scores, strict=True)))
    unscored = sum(found.reward is None for found in scores)
    failed = f"{unscored} rows could not be scored. Their feedback says why." if unscored else None
    result = {"out": str(out), "n": len(scores), "unscored": unscored}
    finish(result, as_json, lambda: click.echo(f"Wrote {len(scores)} rows to {out}."), failed)


COMMANDS = harvest, rewrite, score
