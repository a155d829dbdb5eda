"""The commands as functions. Keyword arguments not named here are settings, as in `redraft.toml`."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from redraft.data import Data, Harvest, read_rows, read_turns
from redraft.data import harvest as keep_flagged
from redraft.data.sources import SAMPLE
from redraft.files import write_bytes
from redraft.filters import load_filter
from redraft.judges import load_judge
from redraft.models import Completion
from redraft.programs.packs import open_pack
from redraft.progress import Progress, in_chunks, silent
from redraft.rewards import Score, Scorer, load_reward
from redraft.rewriter import Outcome, Rewriter
from redraft.routing import load_router
from redraft.settings import load_settings
from redraft.workspace.init import init_workspace
from redraft.workspace.purge import purge_text

# The search, the statistics and the fitting take seconds to import, and serving needs none of them.
if TYPE_CHECKING:
    from redraft.evaluation.run import Evaluation
    from redraft.optimizer.estimate import Estimate
    from redraft.optimizer.run import Optimization
    from redraft.workspace.doctor import Check

type Columns = Mapping[str, str] | None


def optimize(
    data: Data | None = None,
    *,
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
    job, data = new_job(data, columns, scopes, name, settings, resumed[1].job if resumed else None)
    return run_optimization(job, data, resumed, progress)


def estimate(
    data: Data | None = None, *, columns: Columns = None, progress: Progress = silent, **settings: Any
) -> Estimate:
    """The calls, money and time that `optimize` would take, and where it would send text. Only the filter runs."""
    from redraft.optimizer.estimate import estimate
    from redraft.optimizer.parts import Flagged, Parts

    resolved = load_settings(**settings)
    turns, parts = read_turns(SAMPLE if data is None else data, columns), Parts(resolved)
    return estimate(parts, Flagged(turns, parts, progress), resolved)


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
    from redraft.evaluation.run import run_evaluation

    return run_evaluation(pack, data, load_settings(**settings), columns, against_unified, progress)


def load(pack: str | Path | None = None, **settings: Any) -> Rewriter:
    """A pack, ready to serve: `load("default")(prompt, response).text`."""
    resolved = load_settings(**settings)
    return Rewriter(open_pack(pack, resolved), resolved.concurrency)


def rewrite(
    data: Data, pack: str | Path | None = None, *, columns: Columns = None, progress: Progress = silent, **settings: Any
) -> list[Outcome]:
    """What the end user would see for each turn, in order."""
    turns = read_turns(data, columns)
    return in_chunks(load(pack, **settings).rewrite, turns, "Rewriting", progress, size=256)


def harvest(data: Data, *, columns: Columns = None, progress: Progress = silent, **settings: Any) -> Harvest:
    """The distinct turns that the filter flags."""
    resolved = load_settings(**settings)
    return keep_flagged(read_turns(data, columns), load_filter(resolved.filter, resolved.filter_threshold), progress)


def score(data: Data, *, columns: Columns = None, progress: Progress = silent, **settings: Any) -> list[Score]:
    """Every judgement, the reward and the feedback for each row's `rewrite`, or else its `response`."""
    resolved = load_settings(**settings)
    rows = read_rows(data, columns)
    content_filter = load_filter(resolved.filter, resolved.filter_threshold)
    scorer = Scorer(load_reward(), content_filter, load_judge(resolved.judge, resolved.concurrency))
    return in_chunks(
        lambda chunk: scorer.score([row.turn for row in chunk], [Completion(row.text) for row in chunk]),
        rows,
        "Scoring",
        progress,
    )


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


def init(folder: str | Path) -> dict[str, list[str]]:
    """Make a workspace with editable copies of the defaults."""
    return init_workspace(folder)


def purge(
    *, runs: Collection[str | Path] = (), older_than_days: float | None = None, turns: Collection[str] = ()
) -> dict[str, int]:
    """Delete stored text from this folder's runs and from the cache: by run, by age or by turn id."""
    return purge_text(runs, older_than_days, turns)


def doctor(**settings: Any) -> list[Check]:
    """Try every configured model, filter and judge."""
    from redraft.workspace.doctor import diagnose

    return diagnose(load_settings(**settings))
