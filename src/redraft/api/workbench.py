"""Making and measuring packs."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from redraft.api import Columns
from redraft.data import Data, read_turns
from redraft.data.sources import SAMPLE
from redraft.evaluation.comparison import Comparison, run_comparison
from redraft.evaluation.placements import Placements, run_placements
from redraft.evaluation.run import Evaluation, run_evaluation
from redraft.progress import Progress, silent
from redraft.settings import load_settings

if TYPE_CHECKING:
    from redraft.optimizer.estimate import Estimate
    from redraft.optimizer.run import Optimization


def optimize(
    data: Data | None = None,
    *,
    from_pack: str | Path | None = None,
    scopes: Collection[str] = (),
    name: str | None = None,
    resume: str | Path | None = None,
    columns: Columns = None,
    progress: Progress = silent,
    **settings: Any,
) -> Optimization:
    """Search for better prompts, test them on held-out turns, and store the pack. With no data, the sample is used."""
    from redraft.optimizer.job import new_job, read_unfinished
    from redraft.optimizer.run import run_optimization

    resumed = read_unfinished(resume) if resume else None
    job, data = new_job(data, columns, scopes, name, from_pack, settings, resumed[1].job if resumed else None)
    return run_optimization(job, data, resumed, progress)


def estimate(
    data: Data | None = None,
    *,
    from_pack: str | Path | None = None,
    columns: Columns = None,
    progress: Progress = silent,
    **settings: Any,
) -> Estimate:
    """The calls, money and time that `optimize` would take, and where it would send text. It calls no endpoint."""
    from redraft.optimizer.estimate import estimate
    from redraft.optimizer.job import parent_folder
    from redraft.optimizer.parts import Parts

    resolved, turns = load_settings(**settings), read_turns(SAMPLE if data is None else data, columns)
    return estimate(Parts(resolved, parent_folder(from_pack) if from_pack else None), turns, resolved, progress)


def evaluate(
    pack: str | Path,
    data: Data,
    *,
    against_unified: bool = False,
    columns: Columns = None,
    progress: Progress = silent,
    **settings: Any,
) -> Evaluation:
    """Measure a pack on the flagged turns of `data` that it has not seen."""
    return run_evaluation(pack, data, load_settings(**settings), columns, against_unified, progress)


def compare(
    *packs: str | Path,
    data: Data | None = None,
    shadow: str | Path | None = None,
    margin: float = 0,
    columns: Columns = None,
    progress: Progress = silent,
    **settings: Any,
) -> Comparison:
    """Whether to ship a later pack in place of the first: on `data`, or on what a gateway's `shadow` run recorded."""
    turns = read_turns(data, columns) if data else None
    return run_comparison(packs, turns, shadow, margin, load_settings(**settings), progress)


def placements(
    data: Data,
    pack: str | Path | None = None,
    *,
    thresholds: Sequence[float] = (),
    generate: bool = False,
    columns: Columns = None,
    progress: Progress = silent,
    **settings: Any,
) -> Placements:
    """Measure each place to moderate, over the filter's thresholds. `generate` writes replies to bare prompts."""
    return run_placements(data, pack, thresholds, generate, columns, load_settings(**settings), progress)
