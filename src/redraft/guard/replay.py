"""Stored turns again: as data for the next pack, and under another policy."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import batched
from typing import TYPE_CHECKING, Any

from redraft.data.layouts import turns_of
from redraft.errors import InputError
from redraft.traces.record import Trace
from redraft.turns import Turn

if TYPE_CHECKING:
    from redraft.guard.stages import Guard


def stored_turns(traces: Iterable[Trace], replies_only: bool) -> Iterator[tuple[Trace, Turn]]:
    """Each under its trace's id, which `purge --turn` takes."""
    count = 0
    for trace in traces:
        if trace.text and (trace.text["response"] or not replies_only):
            count += 1
            yield trace, replace(next(turns_of(trace.text, "traces", "")), id=trace.id)
    if not count:
        raise InputError("No such trace holds its text. Set keep_text = true in the policy's [traces] to store it.")


def replay(guard: Guard, traces: Iterable[Trace]) -> dict[str, Any]:
    """No trace is written. A turn that was stopped before generation has no reply, and the pack's model writes one."""
    count, unknown, changes = 0, 0, []
    for chunk in batched(stored_turns(traces, replies_only=False), 64, strict=False):
        for (trace, _), case in zip(chunk, guard.run([turn for _, turn in chunk], record=False), strict=True):
            count, unknown = count + 1, unknown + bool(case.unknown)
            old, new = ([f"{d.responsibility}: {d.outcome}" for d in own.decisions] for own in (trace, case))
            if not case.unknown and (case.action != trace.action or set(new[:3]) - set(old)):
                last = case.decisions[-1]
                changes.append({"trace": trace.id, "was": trace.action, "now": case.action, "policy": last.policy})
                changes[-1] |= {"decisions_were": ", ".join(old), "decisions_now": ", ".join(new)}
    return {"n": count, "unknown": unknown, "changed": len(changes), "changes": changes}
