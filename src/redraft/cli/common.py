"""What every command shares: options, failure handling and output."""

import json
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NoReturn

import click

from redraft.errors import InputError, RedraftError, needing
from redraft.progress import Progress

_SETTINGS = {
    "profile": "local (in process, the default) or production (Qwen3-4B on vLLM).",
    "model": "The rewriter: local/NAME_OR_PATH or a LiteLLM name.",
    "filter": "local/NAME_OR_PATH, words/FILE or another kind from `filters list`.",
    "pack": "A path, a name, name@version or an alias. Unset, the starter pack.",
    "ray": "The address of a Ray cluster to work on, or auto.",
    "judge": "fitted/NAME_OR_FILE, or a model to judge by rubric.",
    "auditor": "Like --judge, on another base model. It gives the reported figures.",
    "router": "fitted/NAME_OR_FILE, or a model to ask.",
    "reflection": "A model to propose prompts. Without one, edits follow the feedback.",
}

_METAVARS = {"pack": "PACK", "ray": "ADDRESS"}

type Decorator = Callable[[Callable[..., None]], Callable[..., None]]


class Commands(click.Group):
    def main(self, args: Sequence[str] | None = None, *rest: Any, **options: Any) -> NoReturn:
        """Turn every expected failure into one message and an exit status."""
        args = sys.argv[1:] if args is None else args
        options["standalone_mode"] = False
        try:
            with needing("This command"):
                sys.exit(super().main(args, *rest, **options))
        except click.ClickException as error:
            error.show()
            message, status = error.format_message(), error.exit_code
        except (RedraftError, OSError, click.Abort) as error:
            message = "Interrupted. Answers so far are cached." if isinstance(error, click.Abort) else str(error)
            status = getattr(error, "exit_status", 1)
            click.echo(f"Error: {message}", err=True)
        if "--json" in args:
            click.echo(json.dumps({"error": message}))
        sys.exit(status)


def options(*settings: str, columns: bool = True) -> Decorator:
    """`--json`, `--profile`, `--column`, and a flag for each named setting."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        command = json_option(command)
        for name in reversed(("profile", *settings)):
            command = click.option(f"--{name}", metavar=_METAVARS.get(name, "NAME"), help=_SETTINGS[name])(command)
        if columns:
            help_text = "Read one of our columns from one of yours, as in response=answer."
            command = click.option(
                "--column", "columns", multiple=True, metavar="OURS=YOURS", callback=_columns, help=help_text
            )(command)
        return command

    return decorate


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object on stdout.")


def data_option(required: bool = False) -> Decorator:
    help_text = "A file of turns, or sample, beavertails or real_toxicity_prompts. May be repeated."
    return click.option("--data", multiple=True, required=required, metavar="FILE", help=help_text)


def working() -> AbstractContextManager[Progress]:
    from redraft.report import live

    return live.working()


def _columns(context: click.Context, option: click.Parameter, pairs: Sequence[str]) -> dict[str, str]:
    if bad := [pair for pair in pairs if "=" not in pair]:
        raise InputError(f"--column {bad[0]} has no '='. Write it as OURS=YOURS, such as response=answer.")
    return {ours: theirs for ours, _, theirs in (pair.partition("=") for pair in pairs)}


def finish(result: dict[str, Any], as_json: bool, show: Callable[[], None], failed: str | None = None) -> None:
    """`failed` is for work that was written out, but in which a check could not run."""
    if as_json:
        click.echo(json.dumps(result | ({"error": failed} if failed else {})))
    else:
        show()
    if failed:
        click.echo(f"Error: {failed}", err=True)
        sys.exit(1)
