"""Printing users' text safely."""

import re
from collections.abc import Iterable, Sequence

import click


def printable(text: str) -> str:
    """Without the control characters by which a turn could take over the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def say(*lines: str) -> None:
    click.echo(printable("\n".join(lines)))


def show_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table(*map(printable, header), title=printable(title), title_justify="left", box=None)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*(printable("" if cell is None else str(cell)) for cell in row))
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(table, "", sep="")
