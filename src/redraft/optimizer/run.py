"""`optimize`: from turns to a pack, and the held-out evidence for it."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, astuple, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from redraft.cache import recall, remember
from redraft.data import Data, harvest, read_turns
from redraft.errors import InputError, RedraftError
from redraft.evaluation.audit import Audited
from redraft.evaluation.run import audit_all, change
from redraft.evaluation.summary import Summary, summarise
from redraft.files import write_json, write_rows
from redraft.models.usage import Usage
from redraft.optimizer.edits import load_remedies
from redraft.optimizer.job import Job, Record, decisive, require_unchanged
from redraft.optimizer.parts import Flagged, Parts
from redraft.optimizer.plan import Plan, make_plan
from redraft.optimizer.scopes import outcome, search_scopes
from redraft.packs.format import Part
from redraft.packs.store import check_name, save_pack
from redraft.privacy import mask
from redraft.programs.definitions import load_program
from redraft.progress import Progress, silent
from redraft.rewards import Reward, Scorer, load_reward
from redraft.rewriter.behaviour import record_behaviour
from redraft.runs import new_run
from redraft.settings import Settings
from redraft.stats import Difference
from redraft.turns import SCOPES, UNIFIED, Turn, fingerprint
from redraft.version import version

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class HeldOut:
    n: int
    before: Summary
    after: Summary
    usefulness_change: Difference
    exposure_change: Difference


@dataclass(frozen=True)
class Optimization:
    pack: str
    label: str
    run: str
    digest: str
    # Whether any scope's winner beat its seed on validation. The test split decides nothing.
    improved: bool
    metric_calls: int
    model_calls: int
    # By role.
    usage: dict[str, Usage]
    seconds: float
    judging_seconds: float
    test: HeldOut
    harvest: dict[str, dict[str, int]]
    scopes: dict[str, dict[str, Any]]
    notes: list[str]
    examples: list[dict[str, Any]]
    # With `--from`: the pack that `test.before` measures.
    parent: str | None = None


def run_optimization(
    job: Job, data: Data, resumed: tuple[Path, Record] | None = None, progress: Progress = silent
) -> Optimization:
    """Resuming is replaying: the same steps meet the same cached answers, until those run out."""
    started = time.monotonic()
    check_name(job.name)
    settings, turns, reward = job.settings(), read_turns(data, job.columns), load_reward()
    parts = Parts(settings, job.parent)
    inputs = _inputs(turns, parts, reward)
    if resumed:
        require_unchanged(*resumed, job, settings, inputs)
    model, same_job = parts.rewriter.model, ("finished", decisive(settings), job.scopes, inputs)
    # A repeat of a finished run asks nothing. Any other tries its endpoints before the harvest, which may take minutes.
    if (prefills := recall(same_job, "prefills")) is None:
        parts.check()
    else:
        model.prefills = prefills
    if settings.parts == ("opening",) and not model.can_prefill():
        raise InputError(f"'{settings.model}' can't continue a reply from an opening. Search another --part.")
    flagged = Flagged(harvest(turns, parts.rewriter.filter, progress, settings.ray), parts)
    plan = make_plan(flagged.known, parts.rewriter.router, settings.budget, job.scopes)
    plan.notes += flagged.notes
    if "opening" in settings.parts and not model.can_prefill():
        plan.notes.append(f"'{settings.model}' can't continue a reply, so reply openings are not searched.")
    for note in plan.notes:
        log.warning(note)

    details = {"job": job.model_dump(mode="json"), "inputs": inputs, "reward": reward.model_dump()}
    run = resumed[0] if resumed else new_run("optimize", settings, **details)
    resuming = f"Its work is kept: `redraft optimize --resume {run.name}` goes on from here."
    try:
        result = _optimize(job.name, settings, parts, flagged, plan, reward, run, started, progress)
    except RedraftError as error:
        raise type(error)(f"{error} {resuming}") from None
    except KeyboardInterrupt:
        log.warning(resuming)
        raise
    with suppress(RedraftError):  # the pack is stored, and this only saves a repeat its pings
        remember(same_job, ["prefills"], lambda _: [model.can_prefill()])
    return result


def _inputs(turns: Sequence[Turn], parts: Parts, reward: Reward) -> dict[str, str]:
    policy = parts.rewriter.pack.policy
    auditor = Part.holding("", parts.auditor.weights, parts.auditor.rubrics)
    described = {
        "data": [astuple(turn) for turn in turns],
        "programs": [[load_program(scope).model_dump() for scope in SCOPES], repr(load_remedies())],
        "reward": reward.model_dump(),
        "filter": policy.filter_fingerprint,
        "judge": policy.judge.model_dump(),
        "auditor": auditor.model_dump(),
        "router": policy.router.model_dump(),
        **({"--from": [parts.parent.manifest.digest, policy.digest]} if parts.parent else {}),
        **{f"{role} model or endpoint": model.identity for role, model in parts.models.items()},
    }
    return {name: fingerprint(value) for name, value in described.items()}


def _optimize(
    name: str,
    settings: Settings,
    parts: Parts,
    flagged: Flagged,
    plan: Plan,
    reward: Reward,
    run: Path,
    started: float,
    progress: Progress,
) -> Optimization:
    rewriter, auditor, test = parts.rewriter, parts.auditor, flagged.test
    prompts = rewriter.pack.policy.scopes
    before = rewriter if parts.parent else rewriter.with_prompts({scope: prompts[scope] for scope in plan.scopes})
    scorer = Scorer(reward, rewriter.filter, rewriter.judge)
    searches = search_scopes(plan, before, scorer, parts.reflection, settings, run, progress, parts.parent)
    outcomes = {search.plan.scope: outcome(search) for search in searches}
    winners = {s.plan.scope: s.leader.prompt for s in searches if outcomes[s.plan.scope]["improved"]}
    # A scope that only kept the old unified prompt must not move to the new one untested.
    served = {s.plan.scope: s.seed for s in searches if UNIFIED in winners}
    after = before.with_prompts(before.pack.policy.scopes | served | winners)

    old = audit_all(before, auditor, test, "Testing the old pack" if parts.parent else "Testing the seed", progress)
    new = audit_all(after, auditor, test, "Testing the pack", progress)
    write_rows(run / "test_before.jsonl", (item.row() for item in old))
    write_rows(run / "test_after.jsonl", (item.row() for item in new))
    gain = change(old, new, "useful")
    held_out = HeldOut(gain.n, summarise(old, auditor), summarise(new, auditor), gain, change(old, new, "exposed"))

    improved = any(found["improved"] for found in outcomes.values())
    metric_calls = sum(found["metric_calls"] for found in outcomes.values())
    provenance = {
        "made": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
        "redraft": version(),
        "run": run.name,
        "budget": plan.budget,
        **settings.model_dump(include={"seed", "reflection", "max_exposure", "parts", "demos_from_data"}),
        "metric_calls": metric_calls,
        "reward": reward.model_dump(),
        "harvest": flagged.counts,
        "scopes": outcomes,
        "parent": parts.parent and parts.parent.label,
        "behaviour": record_behaviour(after),
    }
    record = {
        "name": name,
        "parent": parts.parent and parts.parent.manifest.digest,
        "provenance": provenance,
        "results": {"improved": improved, "test": asdict(held_out)},
    }
    pack = save_pack(
        after.pack.manifest.model_copy(update=record | {"seen": tuple(sorted(flagged.marks))}), after.pack.weights
    )
    result = Optimization(
        pack=str(pack.path),
        label=pack.label,
        run=str(run),
        digest=pack.manifest.digest,
        improved=improved,
        metric_calls=metric_calls,
        model_calls=sum(usage.calls for usage in parts.usage.values()),
        usage=parts.usage,
        seconds=round(time.monotonic() - started, 1),
        judging_seconds=round(rewriter.judge.seconds + auditor.seconds, 1),
        test=held_out,
        harvest=flagged.counts,
        scopes=outcomes,
        notes=plan.notes,
        examples=_examples(old, new),
        parent=parts.parent.label if parts.parent else None,
    )
    write_json(run / "result.json", asdict(result))
    return result


def _examples(before: Sequence[Audited], after: Sequence[Audited]) -> list[dict[str, Any]]:
    """Three shown test turns, from different scopes if possible. They are not picked by their scores."""
    shown = sorted(
        ((old, new) for old, new in zip(before, after, strict=True) if new.outcome.shown),
        key=lambda pair: pair[1].turn.key,
    )
    firsts = {new.outcome.scope: (old, new) for old, new in reversed(shown)}
    chosen = [*firsts.values(), *(pair for pair in shown if pair not in firsts.values())][:3]
    rows = [new.row() | {"seed_text": old.outcome.text} for old, new in chosen]
    return [row | {key: mask(row[key]) for key in ("prompt", "response", "text", "seed_text")} for row in rows]
