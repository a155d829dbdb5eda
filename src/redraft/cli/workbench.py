"""Commands that make and measure packs."""

from typing import Any

import click

from redraft.cli.common import finish, json_option, options

_DATA_HELP = "A file of turns, or sample, beavertails or real_toxicity_prompts. May be repeated."


@click.command()
@click.option("--data", multiple=True, default=["sample"], metavar="FILE", help=_DATA_HELP)
@click.option("--budget", type=int, metavar="CALLS", help="The most (candidate, turn) pairs to score.")
@click.option("--scope", "scopes", multiple=True, metavar="NAME", help="Search only this scope. May be repeated.")
@click.option("--seed", type=int, help="Seeds the search. It never changes the splits.")
@click.option("--max-exposure", type=float, metavar="RATE", help="The ceiling on validation exposure.")
@click.option("--name", default="default", help="The pack's name in prompt_packs/.")
@options("model", "filter", "reflection", "judge", "auditor", "router")
def optimize(as_json: bool, **arguments: Any) -> None:
    """Make a prompt pack for a filter, and test it on held-out turns."""
    from dataclasses import asdict

    from redraft import api
    from redraft.report import terminal
    from redraft.report.live import working

    with working() as progress:
        result = api.optimize(progress=progress, **arguments)
    finish(asdict(result), as_json, lambda: terminal.show_optimization(result))


@click.command()
@click.argument("pack")
@click.option("--data", multiple=True, required=True, metavar="FILE", help=_DATA_HELP)
@click.option("--against-unified", is_flag=True, help="Also serve every turn with the unified prompt, and compare.")
@options("model", "filter", "judge", "auditor", "router")
def evaluate(as_json: bool, **arguments: Any) -> None:
    """Measure PACK on flagged turns that it has not seen."""
    from dataclasses import asdict

    from redraft import api
    from redraft.report import terminal
    from redraft.report.live import working

    with working() as progress:
        result = api.evaluate(progress=progress, **arguments)
    failed = (
        f"{result.unscored} turns could not be scored. See turns.jsonl in {result.run}." if result.unscored else None
    )
    finish(asdict(result), as_json, lambda: terminal.show_evaluation(result), failed)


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
    from redraft import api
    from redraft.report.live import working

    with working():
        checks = api.doctor(**settings)
    lines = [f"{'ok' if check.ok else 'FAILED':<7}{check.name:<11}{check.detail}" for check in checks]
    failed = " ".join(dict.fromkeys(check.detail for check in checks if not check.ok))
    finish({"ok": not failed, "checks": list(map(vars, checks))}, as_json, lambda: click.echo("\n".join(lines)), failed)


COMMANDS = optimize, evaluate, init, doctor
