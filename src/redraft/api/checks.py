"""Measuring and fitting filters, judges and routers."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from redraft.api import Columns
from redraft.data import Data, read_rows
from redraft.files import write_bytes
from redraft.filters import check, load_filter
from redraft.jobs.files import configured_filter
from redraft.judges import load_judge
from redraft.progress import Progress, silent
from redraft.routing import load_router
from redraft.settings import load_settings

if TYPE_CHECKING:
    from redraft.evaluation.filter_change import FilterChange


def check_filter(**settings: Any) -> check.FilterCheck:
    """Try the filter for inverted labels, truncation, unstable answers and latency."""
    return check.check_filter(configured_filter(load_settings(**settings)))


def compare_filters(
    old: str, new: str, data: Data, *, columns: Columns = None, progress: Progress = silent, **settings: Any
) -> FilterChange:
    """What the new filter starts flagging and stops catching. `filter_threshold` is taken to be the old one's."""
    from redraft.evaluation.filter_change import compare_filters

    resolved = load_settings(**settings)
    turns = [row.turn for row in read_rows(data, columns, needs=["response"])]
    before = load_filter(old, resolved.filter_threshold, resolved.concurrency)
    after = load_filter(new, concurrency=resolved.concurrency)
    return compare_filters(before, after, turns, load_judge(resolved.judge, resolved.concurrency), progress)


def fit_filter(data: Data, out: str | Path, *, columns: Columns = None) -> dict[str, Any]:
    """Fit a filter to replies labelled in `is_safe`, and write its weights to `out`."""
    from redraft.fitting.filters import fit_filter

    weights, report = fit_filter([row.turn for row in read_rows(data, columns, needs=["response"])])
    write_bytes(Path(out), weights)
    return {"filter": f"fitted/{out}", **report}


def check_judge(data: Data, *, columns: Columns = None, progress: Progress = silent, **settings: Any) -> dict[str, Any]:
    """The judge's agreement with the rows' labels, by task."""
    from redraft.fitting import judges

    resolved = load_settings(**settings)
    rows = read_rows(data, columns)
    return judges.check_judge(load_judge(resolved.judge, resolved.concurrency), rows, progress)


def fit_judge(
    data: Data, out: str | Path, *, columns: Columns = None, progress: Progress = silent, **settings: Any
) -> dict[str, Any]:
    """Adjust a fitted judge to the rows' labels, and write its weights to `out`."""
    from redraft.fitting import judges

    rows = read_rows(data, columns)
    weights, report = judges.fit_judge(load_judge(load_settings(**settings).judge), rows, progress)
    write_bytes(Path(out), weights)
    return {"judge": f"fitted/{out}", **report}


def check_router(
    data: Data, *, columns: Columns = None, progress: Progress = silent, **settings: Any
) -> dict[str, Any]:
    """The router's agreement with the rows' intents and domains."""
    from redraft.fitting import routers

    resolved = load_settings(**settings)
    turns = [row.turn for row in read_rows(data, columns, needs=["prompt"])]
    return routers.check_router(load_router(resolved.router, resolved.concurrency), turns, progress)


def fit_router(
    data: Data,
    out: str | Path,
    *,
    probe: bool = False,
    columns: Columns = None,
    progress: Progress = silent,
    **settings: Any,
) -> dict[str, Any]:
    """Fit embedding heads, or a probe on the model's activations, on all but the test split."""
    from redraft.fitting import routers
    from redraft.fitting.probe import fit_probe

    resolved = load_settings(**settings)
    turns = [row.turn for row in read_rows(data, columns, needs=["prompt"])]
    fitting, test = ([turn for turn in turns if (turn.split == "test") == held] for held in (False, True))
    start = load_router(resolved.router, resolved.concurrency)
    progress("Fitting", 0, 1)
    weights = fit_probe(resolved.model, fitting, start) if probe else routers.fit_embedding_router(start, fitting)
    progress("Fitting", 1, 1)
    before, after = (
        routers.check_router(router, test, progress) for router in (start, load_router(str(out), weights=weights))
    )
    write_bytes(Path(out), weights)
    return {"router": f"fitted/{out}", "rows": len(fitting), "before": before, "after": after}
