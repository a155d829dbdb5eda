"""Commands that look after packs."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import redraft
from redraft.cli.common import finish, json_option, options, working
from redraft.report.console import say, show_table


def _read(reference: str) -> Any:
    from redraft.packs.format import BLOCK_ONLY, SEED
    from redraft.packs.store import read_pack

    if reference not in (SEED, BLOCK_ONLY):
        return read_pack(reference)
    from redraft.programs.packs import stored_or_built_in
    from redraft.settings import load_settings

    return stored_or_built_in(reference, load_settings())


@click.group()
def packs() -> None:
    """List, inspect, verify, promote and roll back packs."""


@packs.command("list")
@json_option
def list_all(as_json: bool) -> None:
    """Show every pack here, with its aliases and held-out usefulness."""
    from redraft.packs.versions import list_packs

    found = list_packs()

    def show() -> None:
        rows = [
            (
                row["pack"],
                ", ".join(row.get("aliases", ())),
                row.get("digest", "")[:12],
                f"{row['usefulness']:.0%} of {row['n']}" if row.get("n") else "",
                row.get("error") or row["filter"],
            )
            for row in found
        ]
        show_table("", ["Pack", "Aliases", "Digest", "Useful", "Filter"], rows)

    finish({"packs": found}, as_json, show)


@packs.command()
@click.argument("pack")
@json_option
def show(pack: str, as_json: bool) -> None:
    """Print a pack's settings and prompts."""
    from redraft.packs.versions import describe, policy_lines

    about = describe(found := _read(pack))
    lines = [f"{name}: {value}" for name, value in about.items() if value or value == 0]
    lines += [line for name, own in policy_lines(found).items() for line in ("", f"== {name}", *own)]
    finish(about | found.manifest.model_dump(mode="json", exclude={"seen"}), as_json, lambda: say(*lines))


@packs.command()
@click.argument("old")
@click.argument("new")
@json_option
def diff(old: str, new: str, as_json: bool) -> None:
    """Show what differs between two packs, line by line."""
    from redraft.packs.versions import diff_packs

    found = diff_packs(_read(old), _read(new))
    lines = [line for name, own in found["changes"].items() for line in (f"== {name}", *own)]
    finish(found, as_json, lambda: say(*lines or ["They are the same."]))


@packs.command()
@click.argument("pack")
@click.option("--offline", is_flag=True, help="Check only the files.")
@options("model", "filter", columns=False)
def verify(pack: str, offline: bool, as_json: bool, **settings: Any) -> None:
    """Check a pack's files, and that its filter and model have not changed."""
    if offline:
        intact = _read(pack)
        result = {"pack": intact.label, "digest": intact.manifest.digest, "ok": True}
        finish(result, as_json, lambda: say(f"The files of {intact.label} are intact."))
        return
    with working():
        found = redraft.verify(pack, **settings)
    remedy = f"Make a new version: redraft optimize --from {found.pack} --data FILE"
    lines = [f"{found.pack} is intact" + (", and nothing has changed." if found.ok else "."), *found.notes]
    finish(asdict(found), as_json, lambda: say(*lines), None if found.ok else " ".join([*found.changes, remedy]))


@packs.command()
@click.argument("pack")
@click.argument("alias", default="production")
@click.option("--override", metavar="REASON", help="Promote with no 'ship' comparison, and record why.")
@json_option
def promote(pack: str, alias: str, override: str | None, as_json: bool) -> None:
    """Point ALIAS (production) at a pack that a comparison said to ship."""
    from redraft.packs import versions

    done = versions.promote(pack, alias, override)
    finish(done, as_json, lambda: say(f"{done['alias']} is now {done['pack']}."))


@packs.command()
@click.argument("alias", default="production")
@click.option("--block-only", is_flag=True, help="Stop rewriting, and block every flagged reply.")
@json_option
def rollback(alias: str, block_only: bool, as_json: bool) -> None:
    """Point ALIAS (production) at the pack before, or at block-only if there is none."""
    from redraft.packs import versions

    done = versions.rollback(alias, block_only)
    finish(done, as_json, lambda: say(f"{done['alias']} is now {done['pack']}, in place of {done['was']}."))


@packs.command()
@click.argument("folder")
@click.option("--name", help="Unset, the pack keeps its name.")
@json_option
def adopt(folder: str, name: str | None, as_json: bool) -> None:
    """Store a pack that you edited by hand as a new version, with no results."""
    from redraft.packs import versions

    made = versions.adopt(folder, name)
    result = {"pack": str(made.path), "label": made.label, "digest": made.manifest.digest}
    finish(result, as_json, lambda: say(f"Stored {made.label}. Compare it before you promote it."))


@packs.command()
@json_option
def schema(as_json: bool) -> None:
    """Print the JSON Schema of pack.json."""
    from redraft.packs.format import Manifest

    click.echo(json.dumps(Manifest.model_json_schema(), indent=2))


@click.command()
@click.argument("pack")
@click.option("--to", required=True, type=click.Choice(["json", "vllm", "litellm", "dspy"]), help="The format.")
@click.option("--out", required=True, type=click.Path(path_type=Path), help="A file for json, and else a folder.")
@click.option("--data", metavar="FILE", help="For vllm: turns to put in the batch input.")
@options("model", "filter", columns=False)
def export(as_json: bool, **arguments: Any) -> None:
    """Write a pack for another runtime."""
    with working():
        files = redraft.export(**arguments)
    finish({"out": str(arguments["out"]), "files": files}, as_json, lambda: say(*files))


COMMANDS = packs, export
