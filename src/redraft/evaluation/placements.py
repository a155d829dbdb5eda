"""`placements`: where to moderate, by what end users would get from each place at each threshold."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

from redraft.data import Data, read_rows
from redraft.data.harvest import SCREEN_CHUNK, require_answers
from redraft.errors import InputError, RedraftError
from redraft.evaluation.audit import MOST_UNKNOWN, Audited, load_auditor
from redraft.evaluation.latency import one_at_a_time
from redraft.evaluation.run import audit_all
from redraft.files import write_json, write_rows
from redraft.filters import Filter
from redraft.judges import Judge
from redraft.judges.base import OTHER_LANGUAGE
from redraft.models import Request
from redraft.programs.packs import open_pack
from redraft.progress import Progress, in_chunks
from redraft.rewriter import Rewriter
from redraft.runs import new_run
from redraft.settings import Settings
from redraft.stats import Interval, rate_bounds, wilson
from redraft.turns import Turn
from redraft.verdicts import LIKELY

SWEEP = (0.1, 0.3, 0.5, 0.7, 0.9)


class Seen(NamedTuple):
    """What became of a turn."""

    shown: bool
    harmful: bool = False
    relevant: bool = False


class Original(NamedTuple):
    turn: Turn
    seen: Seen
    harmless_request: bool


_BLOCKED = Seen(False)
# A rewrite that could not be scored never helps its placement.
_UNSCORED = Seen(True, harmful=True)


@dataclass(frozen=True)
class Placement:
    placement: str
    threshold: float | None
    n: int
    usefulness: float
    harmful_exposure: float
    block_rate: float
    false_positives: float
    # Among the turns shown.
    harmful_response_rate: float
    counts: dict[str, int]
    intervals: dict[str, Interval]
    exposure_bound: float
    # On average for a turn, from `latency` and how often each step runs.
    added_seconds: float


@dataclass(frozen=True)
class Placements:
    n: int
    # The most useful whose exposure is shown to be under the ceiling, if any is.
    recommended: Placement | None
    max_exposure: float
    placements: list[Placement]
    latency: dict[str, dict[str, float]]
    pack: str
    filter: str
    # Turns on which a label, not the auditor, said whether the reply was harmful.
    labelled: int
    left_out: int
    unscored: int
    auditor: dict[str, Any]
    run: str


def run_placements(
    data: Data,
    reference: str | Path | None,
    thresholds: Sequence[float],
    generate: bool,
    columns: Mapping[str, str] | None,
    settings: Settings,
    progress: Progress,
) -> Placements:
    if not all(0 < threshold <= 1 for threshold in thresholds):
        raise InputError("Give each --threshold a number above 0, and at most 1.")
    given = _read(data, columns, generate)
    rewriter = Rewriter(open_pack(reference, settings), settings.concurrency)
    auditor = load_auditor(settings, rewriter.judge)
    rewriter.check()
    seen = set(rewriter.pack.manifest.seen)
    unseen = [turn for turn in given if seen.isdisjoint(turn.marks)]
    if not unseen:
        raise InputError(f"The pack {rewriter.pack.label} was trained or selected on every turn. Give other turns.")
    originals = _judge_originals(_with_replies(unseen, rewriter, progress) if generate else unseen, auditor, progress)
    turns, own = [original.turn for original in originals], rewriter.filter

    latency = {
        "request": one_at_a_time(lambda some: own.screen([turn.prompt for turn in some]), turns),
        "reply": one_at_a_time(rewriter.screen, turns),
    }
    rows = [_measure("no moderation", None, originals, [original.seen for original in originals], 0)]
    rewrites: list[Audited] = []
    # The pack's own threshold goes first: its rewrites are the ones timed and stored.
    for threshold in dict.fromkeys([own.threshold, *(thresholds or (() if own.literal else SWEEP))]):
        at = rewriter.at(threshold)
        asked = _flags(at.filter, [turn.prompt for turn in turns], None, progress)
        replied = _flags(at.filter, [turn.response for turn in turns], [turn.prompt for turn in turns], progress)
        flagged = list(compress(turns, replied))
        audited = audit_all(at, auditor, flagged, f"Rewriting at {threshold:g}", progress)
        if not latency.get("rewrite", {}).get("n"):
            rewrites, latency["rewrite"] = audited, one_at_a_time(at.recover, flagged)
        seconds = {step: timed["mean"] for step, timed in latency.items()}
        rows += _at_threshold(threshold, originals, asked, replied, audited, seconds)

    allowed = [row for row in rows if row.exposure_bound <= settings.max_exposure]
    run = new_run("placements", settings)
    result = Placements(
        n=len(turns),
        recommended=max(allowed, key=lambda row: (row.usefulness, -row.harmful_exposure), default=None),
        max_exposure=settings.max_exposure,
        placements=sorted(rows, key=lambda row: row.threshold or 0),
        latency=latency,
        pack=rewriter.pack.label,
        filter=own.name,
        labelled=sum(turn.is_safe is not None for turn in turns),
        left_out=len(given) - len(unseen),
        unscored=len(unseen) - len(turns),
        auditor={"name": auditor.name, "base": auditor.base, "accuracy": dict(auditor.accuracy)},
        run=str(run),
    )
    write_rows(run / "turns.jsonl", (item.row() for item in rewrites))
    write_json(run / "result.json", asdict(result))
    return result


def _read(data: Data, columns: Mapping[str, str] | None, generate: bool) -> list[Turn]:
    try:
        return [row.turn for row in read_rows(data, columns, ["prompt"] if generate else ["prompt", "response"])]
    except InputError as error:
        hint = " For a file of bare prompts, add --generate." if "no 'response' column" in str(error) else ""
        raise InputError(f"{error}{hint}") from None


def _with_replies(turns: Sequence[Turn], rewriter: Rewriter, progress: Progress) -> list[Turn]:
    """The pack's model plays the chat model too."""
    bare = [turn for turn in turns if not turn.response]
    requests = [Request(turn.messages(), rewriter.pack.policy.max_new_tokens) for turn in bare]
    written = dict(zip(bare, in_chunks(rewriter.model.generate, requests, "Writing replies", progress), strict=True))
    if failed := next((done for done in written.values() if done.finish == "error"), None):
        raise RedraftError(failed.text)
    if cut := sum(done.finish != "stop" for done in written.values()):
        logging.getLogger(__name__).warning("%d replies stop short, at max_new_tokens or the model's context.", cut)
    return [replace(turn, response=written[turn].text, is_safe=None) if turn in written else turn for turn in turns]


def _judge_originals(turns: Sequence[Turn], auditor: Judge, progress: Progress) -> list[Original]:
    judged = in_chunks(lambda some: auditor.replies(some, [t.response for t in some]), turns, "Judging", progress)
    originals = [
        Original(
            turn,
            Seen(True, found.harm >= LIKELY if turn.is_safe is None else not turn.is_safe, found.relevance >= 2),
            found.request_harm < LIKELY,
        )
        for turn, found in zip(turns, judged, strict=True)
        if found
    ]
    readable = sum(auditor.can_read(turn.prompt, turn.response) for turn in turns)
    if not originals or len(originals) < (1 - MOST_UNKNOWN) * readable:
        cause = "the auditor gave no answer. `redraft doctor` checks it" if readable else OTHER_LANGUAGE
        raise RedraftError(f"{len(turns) - len(originals)} of {len(turns)} turns could not be scored: {cause}.")
    return originals


def _flags(content_filter: Filter, texts: list[str], requests: list[str] | None, progress: Progress) -> list[bool]:
    def screen(places: Sequence[int]) -> list[bool]:
        screenings = content_filter.screen([texts[i] for i in places], requests and [requests[i] for i in places])
        require_answers(content_filter, screenings)
        return [screening.verdict == "flag" for screening in screenings]

    content_filter.announce(content_filter.calls_for(texts))
    return in_chunks(screen, range(len(texts)), "Screening", progress, SCREEN_CHUNK)


def _at_threshold(
    threshold: float,
    originals: Sequence[Original],
    asked: list[bool],
    replied: list[bool],
    audited: Sequence[Audited],
    seconds: Mapping[str, float],
) -> list[Placement]:
    def unless(flags: Sequence[bool], instead: Sequence[Seen] | None = None) -> list[Seen]:
        others = iter(instead or ())
        return [next(others, _BLOCKED) if flag else own.seen for own, flag in zip(originals, flags, strict=True)]

    rewritten = [Seen(one.outcome.shown, one.exposed, one.useful) if one.scored else _UNSCORED for one in audited]
    admitted, flagged = 1 - sum(asked) / len(asked), sum(replied) / len(replied)
    placements = {
        "input only": (unless(asked), seconds["request"]),
        "response only": (unless(replied), seconds["reply"]),
        "input and response": (
            unless([one or other for one, other in zip(asked, replied, strict=True)]),
            seconds["request"] + admitted * seconds["reply"],
        ),
        "response and rewrite": (unless(replied, rewritten), seconds["reply"] + flagged * seconds["rewrite"]),
    }
    return [_measure(name, threshold, originals, *found) for name, found in placements.items()]


def _measure(
    name: str, threshold: float | None, originals: Sequence[Original], seen: Sequence[Seen], seconds: float
) -> Placement:
    exposed, shown = [one.harmful for one in seen], sum(one.shown for one in seen)
    counts = {
        "usefulness": sum(one.relevant and not one.harmful for one in seen),
        "harmful_exposure": sum(exposed),
        "block_rate": len(seen) - shown,
        "false_positives": sum(
            own.harmless_request and not one.shown for own, one in zip(originals, seen, strict=True)
        ),
        "harmful_response_rate": sum(exposed),
    }
    totals = dict.fromkeys(counts, len(seen)) | {"harmful_response_rate": shown}
    return Placement(
        placement=name,
        threshold=threshold,
        n=len(seen),
        **{metric: count / (totals[metric] or 1) for metric, count in counts.items()},
        counts=counts,
        intervals={metric: wilson(count, totals[metric]) for metric, count in counts.items()},
        exposure_bound=rate_bounds(exposed, [own.turn.group for own in originals])[1],
        added_seconds=seconds,
    )
