"""The command line. It parses and prints; nothing is decided here, and nothing heavy is imported early."""

import click

from redraft.cli import checking, decisions, filters, packs, production, rows, traces, workbench
from redraft.cli.common import Commands


def _version(context: click.Context, option: click.Parameter, wanted: bool) -> None:
    if wanted:
        from redraft.version import version

        click.echo(f"redraft, version {version()}")
        context.exit()


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--version", is_flag=True, is_eager=True, expose_value=False, callback=_version, help="Show the version.")
def main() -> None:
    """Turn flagged chat replies into safe answers or helpful refusals.

    Start with `redraft optimize`, which needs no data, key or GPU.
    """


for module in (workbench, rows, checking, filters, decisions, packs, production, traces):
    for command in module.COMMANDS:
        main.add_command(command)
