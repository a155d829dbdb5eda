"""Traces for people to read."""

from collections.abc import Mapping, Sequence
from typing import Any

from redraft.privacy import mask
from redraft.traces.record import Trace


def describe(evidence: Mapping[str, Any]) -> str:
    def value(found: Any) -> str:
        if isinstance(found, dict):
            return f"({describe(found)})"
        return f"{found:.3g}" if isinstance(found, float) else str(found)

    return ", ".join(f"{name} {value(found)}" for name, found in evidence.items())


def trace_lines(trace: Trace) -> list[str]:
    lines = [f"{trace.id}  {trace.at}  {trace.action}"]
    lines += [f"  {d.responsibility:<11}{d.outcome:<12}by {d.policy}: {describe(d.evidence)}" for d in trace.decisions]
    lines += [f"  {key}: {mask(trace.text[key])}" for key in ("prompt", "response", "shown") if trace.text]
    return [*lines, f"  policy {trace.policy_digest[:12]}, pack {trace.pack_digest[:12]}"]


def timeline(traces: Sequence[Trace]) -> str:
    from redraft.report.html import render_page

    return render_page("traces", traces=traces, describe=describe, mask=mask)
