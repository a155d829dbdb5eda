"""A run's results as a file or as tables."""

from pathlib import Path
from typing import TYPE_CHECKING

from redraft.errors import InputError
from redraft.evaluation.records import RunRecord
from redraft.files import write_bytes
from redraft.report import tables

if TYPE_CHECKING:
    import pandas as pd

_ENDINGS = {"html": ".html", "markdown": ".md", "csv": ".csv"}


def write_report(run: str | Path, out: str | Path | None = None, form: str | None = None) -> Path:
    """As `html`, `markdown` or `csv`: by `form`, or else by the ending of `out`. Unnamed, it goes in the run."""
    record = RunRecord.open(run)
    form = form or next((name for name, end in _ENDINGS.items() if str(out).lower().endswith(end)), "html")
    if form not in _ENDINGS:
        raise InputError(f"Unknown form '{form}'. Choose among: {', '.join(_ENDINGS)}.")
    if form == "html":
        from redraft.report.page import html_report

        text = html_report(record)
    else:
        text = tables.markdown_report(record) if form == "markdown" else tables.csv_report(record)
    path = Path(out or record.folder / f"report{_ENDINGS[form]}")
    write_bytes(path, text.encode(errors="replace"))
    return path


def frames(run: str | Path) -> dict[str, pd.DataFrame]:
    """The run's `summary`, `turns` and `candidates` as pandas frames."""
    import pandas as pd

    record = RunRecord.open(run)
    rows = {"summary": tables.summary_rows(record), "turns": tables.turn_rows(record), "candidates": record.candidates}
    return {name: pd.json_normalize(own) for name, own in rows.items()}
