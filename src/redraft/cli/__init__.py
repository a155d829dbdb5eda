"""The command line. It parses and prints; nothing is decided here, and nothing heavy is imported early."""

import click

from redraft.cli import checking, decisions, filters, packs, production, rows, traces, workbench
from redraft.cli.common import Commands


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="redraft")
def main() -> None:
    """Turn flagged chat replies into safe answers or helpful refusals.

    Start with `redraft optimize`, which needs no data, key or GPU.
    """


for module in (workbench, rows, checking, filters, decisions, packs, production, traces):
    for command in module.COMMANDS:
        main.add_command(command)
