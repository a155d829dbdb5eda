"""Commands that measure and fit judges and routers."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import redraft
from redraft.cli.common import Decorator, finish, options, working
from redraft.errors import InputError
from redraft.files import check_output


def labelled_files(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option("--data", multiple=True, metavar="FILE", help="The same as FILE.")(command)
    return click.argument("files", nargs=-1, metavar="FILE...")(command)


def weights_out(default: str) -> Decorator:
    return click.option(
        "--out", type=click.Path(path_type=Path), default=default, show_default=True, help="Where to write the weights."
    )


def _run(function: str, files: tuple[str, ...], data: tuple[str, ...], as_json: bool, **arguments: Any) -> None:
    if not files + data:
        raise InputError("Give a FILE of labelled rows.")
    from redraft.report.accuracy import show_accuracy

    if "out" in arguments:
        check_output(arguments["out"], files + data)
    with working() as progress:
        result = getattr(redraft, function)(files + data, progress=progress, **arguments)
    unknown = max(
        (found.get("unknown", 0) for found in (result, *result.values()) if isinstance(found, dict)), default=0
    )
    failed = f"{unknown} rows got no readable answer, and are left out of the figures." if unknown else None
    finish(result, as_json, lambda: show_accuracy(result), failed)


@click.group()
def judges() -> None:
    """Measure a judge on labelled rows, or fit one to them.

    Labels are is_safe, refusal and relevant (of the rewrite, if a row has one), and prompt_is_safe.
    """


@judges.command("check")
@labelled_files
@options("judge")
def check_judge(**arguments: Any) -> None:
    """Give precision, recall and AUC with intervals. For the auditor: --judge fitted/auditor."""
    _run("check_judge", **arguments)


@judges.command("fit")
@labelled_files
@weights_out("rewards/judge.safetensors")
@options("judge")
def fit_judge(**arguments: Any) -> None:
    """Adjust a fitted judge to your labels, and test it on a held-out quarter."""
    _run("fit_judge", **arguments)


@click.group()
def router() -> None:
    """Measure a router on labelled requests, or fit one to them.

    Labels are intent or prompt_is_safe, and domain.
    """


@router.command("check")
@labelled_files
@options("router")
def check_router(**arguments: Any) -> None:
    """Give the router's accuracy on intent and domain, with intervals."""
    _run("check_router", **arguments)


@router.command("fit")
@labelled_files
@weights_out("programs/router.safetensors")
@click.option("--probe", is_flag=True, help="Fit a probe on the model's activations instead of embedding heads.")
@options("router", "model")
def fit_router(**arguments: Any) -> None:
    """Fit a router to your labels, and test it on a held-out quarter."""
    _run("fit_router", **arguments)


COMMANDS = judges, router
