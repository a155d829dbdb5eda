"""One result for each turn, in memory. The commands of the same names stream from file to file."""

from functools import partial
from pathlib import Path
from typing import Any

from redraft.api import Columns
from redraft.data import Data, Harvest, read_rows, read_turns
from redraft.data import harvest as keep_flagged
from redraft.data.harvest import SCREEN_CHUNK, screen_replies
from redraft.jobs.files import REWRITE_CHUNK, configured_filter, row_scorer
from redraft.programs.packs import open_pack
from redraft.progress import Progress, in_chunks, silent
from redraft.rewards import Score
from redraft.rewriter import Outcome, Rewriter
from redraft.settings import load_settings
from redraft.verdicts import Screening


def rewrite(
    data: Data, pack: str | Path | None = None, *, columns: Columns = None, progress: Progress = silent, **settings: Any
) -> list[Outcome]:
    """What the end user would see for each turn, in order."""
    resolved, turns = load_settings(**settings), read_turns(data, columns)
    rewriter = Rewriter(open_pack(pack, resolved), resolved.concurrency, use="files")
    return in_chunks(rewriter.rewrite, turns, "Rewriting", progress, REWRITE_CHUNK)


def screen(data: Data, *, columns: Columns = None, progress: Progress = silent, **settings: Any) -> list[Screening]:
    """The filter's verdict and score on each reply."""
    turns = [row.turn for row in read_rows(data, columns, needs=["response"])]
    work = partial(screen_replies, configured_filter(load_settings(**settings)))
    return in_chunks(work, turns, "Screening", progress, SCREEN_CHUNK)


def harvest(data: Data, *, columns: Columns = None, progress: Progress = silent, **settings: Any) -> Harvest:
    """The distinct turns that the filter flags."""
    resolved = load_settings(**settings)
    return keep_flagged(read_turns(data, columns), configured_filter(resolved), progress, resolved.ray)


def score(data: Data, *, columns: Columns = None, progress: Progress = silent, **settings: Any) -> list[Score]:
    """Every judgement, the reward and the feedback for each row's `rewrite`, or else its `response`."""
    rows = read_rows(data, columns)
    return in_chunks(row_scorer(load_settings(**settings)), rows, "Scoring", progress)
