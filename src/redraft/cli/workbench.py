"""Commands that make and measure packs."""

from dataclasses import asdict
from typing import Any

import click

import redraft
from redraft.cli.common import data_option, finish, json_option, options, working
from redraft.errors import InputError


@click.command()
@data_option()
@click.option("--from", "from_pack", metavar="PACK", help="Start from this pack, as for a new filter.")
@click.option("--budget", type=int, metavar="CALLS", help="The most (candidate, turn) pairs to score.")
@click.option("--scope", "scopes", multiple=True, metavar="NAME", help="Search only this scope. May be repeated.")
@click.option(
    "--part",
    "parts",
    multiple=True,
    metavar="NAME",
    callback=lambda context, option, parts: parts or None,
    help="Change only this part: instruction, demos, closing or opening. May be repeated.",
)
@click.option("--demos-from-data", is_flag=True, default=None, help="Let your own train turns into the pack.")
@click.option("--seed", type=int, help="Seeds the search. It never changes the splits.")
@click.option("--max-exposure", type=float, metavar="RATE", help="The ceiling on validation exposure.")
@click.option("--max-cost", type=float, metavar="DOLLARS", help="Stop, resumably, before spending more.")
@click.option("--max-minutes", type=float, metavar="N", help="Stop, resumably, after this long.")
@click.option("--name", help="The pack's name in prompt_packs/. Unset, it is 'default'.")
@click.option("--resume", metavar="RUN", help="Go on with a run that was stopped.")
@click.option("--dry-run", is_flag=True, help="Estimate calls, money and time, and list where text would go.")
@options("model", "filter", "reflection", "judge", "auditor", "router")
def optimize(data: tuple[str, ...], dry_run: bool, as_json: bool, **arguments: Any) -> None:
    """Make a prompt pack for a filter, and test it on held-out turns."""
    from redraft.report import terminal

    if dry_run:
        if arguments.pop("resume"):
            raise InputError("--dry-run estimates a whole run. Drop it, or drop --resume.")
        del arguments["scopes"], arguments["name"]
        with working() as progress:
            estimate = redraft.estimate(data or None, progress=progress, **arguments)
        finish(asdict(estimate), as_json, lambda: terminal.show_estimate(estimate))
        return
    with working() as progress:
        result = redraft.optimize(data or None, progress=progress, **arguments)
    finish(asdict(result), as_json, lambda: terminal.show_optimization(result))


@click.command()
@click.argument("pack")
@data_option(required=True)
@click.option("--against-unified", is_flag=True, help="Also serve every turn with the unified prompt, and compare.")
@options("model", "filter", "judge", "auditor", "router", "ray")
def evaluate(as_json: bool, **arguments: Any) -> None:
    """Measure PACK on flagged turns that it has not seen."""
    from redraft.report import terminal

    with working() as progress:
        result = redraft.evaluate(progress=progress, **arguments)
    failed = (
        f"{result.unscored} turns could not be scored, and are left out of {result.run}." if result.unscored else None
    )
    finish(asdict(result), as_json, lambda: terminal.show_run(result.run), failed)


@click.command()
@click.argument("folder", metavar="DIR", default=".", type=click.Path(file_okay=False))
@json_option
def init(folder: str, as_json: bool) -> None:
    """Make a workspace with editable programs, rewards and settings."""
    from redraft.workspace.init import init_workspace

    result = init_workspace(folder)
    created, kept = len(result["created"]), len(result["kept"])
    summary = f"Wrote {created} files in {folder}, and kept {kept}. Run `redraft optimize` there."
    finish(result, as_json, lambda: click.echo(summary))


@click.command()
@options("model", "filter", "reflection", "judge", "auditor", "router", columns=False)
def doctor(as_json: bool, **settings: Any) -> None:
    """Try every configured model, filter and judge."""

    with working():
        checks = redraft.doctor(**settings)
    lines = [f"{'ok' if check.ok else 'FAILED':<7}{check.name:<11}{check.detail}" for check in checks]
    failed = " ".join(dict.fromkeys(check.detail for check in checks if not check.ok))
    finish({"ok": not failed, "checks": list(map(vars, checks))}, as_json, lambda: click.echo("\n".join(lines)), failed)


@click.command()
@click.option("--run", "runs", multiple=True, metavar="RUN", help="This run, and answers cached since it began.")
@click.option("--older-than", "older_than_days", type=float, metavar="DAYS", help="Runs and answers this old.")
@click.option(
    "--turn", "turns", multiple=True, metavar="ID", help="This turn's rows in every run, and the whole cache."
)
@json_option
def purge(as_json: bool, **arguments: Any) -> None:
    """Delete stored text from this folder's runs and from the cache."""
    from redraft.workspace.purge import purge_text

    gone = purge_text(**arguments)
    summary = "Deleted {runs} runs, {rows} rows, the text of {traces} traces and {cached_answers} answers.".format(
        **gone
    )
    finish(gone, as_json, lambda: click.echo(summary))


COMMANDS = optimize, evaluate, init, doctor, purge
