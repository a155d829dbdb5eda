"""`screen`, `rewrite`, `score` and `harvest` from files to a file, in bounded memory."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import batched
from pathlib import Path

from redraft.data.harvest import SCREEN_CHUNK, Counts, flagged_turns, screener
from redraft.data.sources import Row, stream_rows
from redraft.files import check_output, write_rows
from redraft.filters import Filter, load_filter
from redraft.jobs.resumable import Result, RowJob, Written, write_resumably
from redraft.judges import load_judge
from redraft.models import Completion
from redraft.programs.packs import open_pack
from redraft.progress import Progress
from redraft.rewards import Score, Scorer, load_reward
from redraft.rewriter import Rewriter
from redraft.settings import Settings

REWRITE_CHUNK = 256


def configured_filter(settings: Settings) -> Filter:
    return load_filter(settings.filter, settings.filter_threshold, settings.concurrency)


def row_scorer(settings: Settings) -> Callable[[Sequence[Row]], list[Score]]:
    scorer = Scorer(load_reward(), configured_filter(settings), load_judge(settings.judge, settings.concurrency))
    return lambda rows: scorer.score([row.turn for row in rows], [Completion(row.text) for row in rows])


class FileJob:
    def __init__(
        self,
        files: Sequence[str],
        columns: Mapping[str, str] | None,
        settings: Settings,
        progress: Progress,
        needs: Sequence[str] = ("prompt", "response"),
    ) -> None:
        self._files = files
        self._rows = partial(stream_rows, files, columns, needs)
        self._settings = settings
        self._progress = progress

    def filter(self) -> Filter:
        return configured_filter(self._settings)

    def survey(self, content_filter: Filter | None = None) -> tuple[int, int]:
        """The turns, and the calls that screening them takes. It finds a bad row before anything is spent."""
        turns = calls = 0
        for chunk in batched(self._rows(), SCREEN_CHUNK, strict=False):
            turns += len(chunk)
            calls += content_filter.calls_for([row.turn.response for row in chunk]) if content_filter else 0
        if content_filter:
            content_filter.announce(calls)
        return turns, calls

    def write(self, job: RowJob, out: Path, content_filter: Filter | None = None) -> Written:
        check_output(out, self._files)
        total, _ = self.survey(content_filter)
        return write_resumably(job, self._rows(), total, out, self._progress, self._settings.ray)

    def harvest(self, out: Path) -> Counts:
        """A stopped harvest goes on over the filter's cached answers."""
        check_output(out, self._files)
        content_filter, counts = self.filter(), dict[str, dict[str, int]]()
        # A word list costs nothing, so a second reading of the file would only double the time.
        total = 0 if content_filter.literal else self.survey(content_filter)[0]
        turns = (row.turn for row in self._rows())
        flagged = flagged_turns(turns, total, content_filter, counts, self._progress, self._settings.ray)
        write_rows(out, (turn.row() for turn in flagged))
        return counts

    def screen(self, out: Path) -> Written:
        content_filter = self.filter()
        start_screening, name = screener(content_filter, self._settings.ray), content_filter.name

        def start() -> Callable[[Sequence[Row]], list[Result]]:
            screen = start_screening()
            return lambda rows: [
                ({"id": row.turn.id, **found.row()}, f"{name} gave no answer" if found.verdict == "unknown" else None)
                for row, found in zip(rows, screen([row.turn for row in rows]), strict=True)
            ]

        identity = "screen", name, content_filter.threshold, content_filter.fingerprint
        return self.write(RowJob("Screening", start, identity, SCREEN_CHUNK, "verdict"), out, content_filter)

    def rewrite(self, reference: str | None, out: Path) -> Written:
        pack, concurrency = open_pack(reference, self._settings), self._settings.concurrency

        def start() -> Callable[[Sequence[Row]], list[Result]]:
            rewriter = Rewriter(pack, concurrency, use="files")
            return lambda rows: [
                ({"id": row.turn.id, **outcome.row()}, outcome.reason if outcome.unknown else None)
                for row, outcome in zip(rows, rewriter.rewrite([row.turn for row in rows]), strict=True)
            ]

        content_filter = load_filter(pack.policy.filter)
        identity = "rewrite", pack.manifest.digest, content_filter.fingerprint
        return self.write(RowJob("Rewriting", start, identity, REWRITE_CHUNK, "action"), out, content_filter)

    def score(self, out: Path) -> Written:
        settings = self._settings

        def start() -> Callable[[Sequence[Row]], list[Result]]:
            score = row_scorer(settings)
            return lambda rows: [
                ({"id": row.turn.id, **found.row()}, found.feedback if found.reward is None else None)
                for row, found in zip(rows, score(rows), strict=True)
            ]

        content_filter, judge = configured_filter(settings), load_judge(settings.judge)
        identity = settings.model_dump(), load_reward().model_dump(), content_filter.fingerprint, repr(judge.weights)
        return self.write(RowJob("Scoring", start, identity, 128, "verdict"), out, content_filter)
