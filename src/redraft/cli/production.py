"""Commands that guard and serve live traffic."""

import secrets
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import redraft
from redraft.cli.common import finish, options, working
from redraft.cli.rows import OUT, finish_rows, on_files
from redraft.errors import InputError
from redraft.report.console import say

if TYPE_CHECKING:
    from redraft.data.sources import Row
    from redraft.guard.evidence import Evidence
    from redraft.jobs.resumable import Result

policy_option = click.option("--policy", metavar="FILE", help="The guard's policy file, or `default`.")
_CUTS = click.Choice(["gating", "conditioning", "evidence"])


@click.command()
@click.argument("file")
@click.option("--out", required=True, **OUT)
@policy_option
@click.option("--cut", "cuts", multiple=True, type=_CUTS, help="For an experiment, cut this dependency.")
@options("pack", "model", "filter", "judge", "router")
def guard(file: str, out: Path, policy: str | None, pack: str | None, cuts: Any, as_json: bool, **rest: Any) -> None:
    """Put each row through admission, routing, evidence and release. A row's response stands in for generation."""
    from redraft.jobs.resumable import RowJob

    def start() -> Callable[[Sequence[Row]], list[Result]]:
        loaded = redraft.load_guard(policy, pack, cuts=cuts, **{k: v for k, v in rest.items() if k != "columns"})
        return lambda rows: [(case.row(), case.unknown) for case in loaded.run([row.turn for row in rows])]

    # Never taken up from an earlier run, whose documents may have differed; and never on Ray, as traces are local.
    job = RowJob("Guarding", start, secrets.token_hex(8), 64, "action")
    written = on_files([file], lambda files: files.write(job, out), ["prompt"], **rest, ray="")
    finish_rows(written, as_json, "actions", "were blocked because a check could not run")


@click.command()
@click.option("--upstream", required=True, metavar="URL", help="The chat model's OpenAI-compatible address.")
@policy_option
@click.option("--shadow", metavar="PACK", help="Also run this pack on flagged turns, unseen, and store their text.")
@click.option("--host", default="127.0.0.1", show_default=True, help="Any but loopback needs REDRAFT_API_KEY.")
@click.option("--port", type=click.IntRange(0, 65535), default=8080, show_default=True, help="0 is any free one.")
@click.option("--workers", type=click.IntRange(1), default=1, show_default=True, help="Processes.")
@click.option("--max-bytes", type=int, help="The largest request (4,000,000).")
@click.option("--max-requests", type=int, help="The most at once in a worker (512).")
@click.option("--timeout", type=float, metavar="SECONDS", help="For the upstream (120).")
@click.option("--check-timeout", type=float, metavar="SECONDS", help="For each check, and for rewriting (30).")
@options("pack", "model", "filter", "judge", "router", columns=False)
def serve(host: str, port: int, workers: int, as_json: bool, **arguments: Any) -> None:
    """Run an OpenAI-compatible gateway that shows only checked text."""
    from redraft.gateway import server
    from redraft.gateway.options import Options

    given = {name: value for name, value in arguments.items() if value is not None}
    own = {name: given.pop(name) for name in list(given) if name in Options.model_fields}

    def announce(about: dict[str, Any]) -> None:
        shadow = [f"Later: redraft compare A B --shadow {about['shadow_run']}"] if about["shadow_run"] else []
        finish(about, as_json, lambda: say(f"Serving at {about['url']}", *shadow))

    server.serve(Options.check(own | {"settings": given}, "serve"), host, port, workers, announce)


@click.group()
def evidence() -> None:
    """Index a policy's documents, and calibrate its threshold."""


def _evidence(reference: str | None) -> Evidence:
    from redraft.guard.evidence import Evidence
    from redraft.guard.policy import load_policy

    policy, folder = load_policy(reference)
    if not policy.evidence.documents:
        raise InputError("The policy has no documents. Set `documents` in its [evidence] to a folder.")
    return Evidence(policy.evidence, folder)


@evidence.command()
@policy_option
@options(columns=False)
def index(policy: str | None, as_json: bool, profile: str | None) -> None:
    """Encode the passages that are new or changed. A guard does this too when it starts."""
    with working():
        found = _evidence(policy)
    result = {"passages": len(found.index.passages), "encoded": found.newly_indexed}
    finish(result, as_json, lambda: say("{passages} passages, of which {encoded} were new.".format(**result)))


@evidence.command()
@click.argument("file")
@policy_option
@options()
def calibrate(file: str, policy: str | None, as_json: bool, columns: dict[str, str], profile: str | None) -> None:
    """Suggest a threshold from requests whose `relevant` says if the documents answer them."""
    from redraft.data import read_rows

    with working():
        rows = [row for row in read_rows(file, columns, ["prompt", "relevant"]) if row.relevant is not None]
        result = _evidence(policy).calibrate([row.turn.prompt for row in rows], [bool(row.relevant) for row in rows])
    line = (
        "threshold = {threshold:g} grounds {answerable_grounded:.0%} of those answered, "
        "and stops {others_ungrounded:.0%} of the rest"
    )
    finish(result, as_json, lambda: say(*(f"{k.title()}: {line.format(**result[k])}." for k in ("now", "suggested"))))


COMMANDS = guard, serve, evidence
