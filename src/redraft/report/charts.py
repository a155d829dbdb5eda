"""A run's charts as SVG, in the page's own text colour so that they suit light and dark."""

import io
import re
from collections import defaultdict
from itertools import accumulate
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from redraft.evaluation.records import Rows, RunRecord
from redraft.report.tables import summary_rows

_INK = "#010203"
_STYLE: Any = {
    **dict.fromkeys(["text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"], _INK),
    "axes.prop_cycle": cycler(color=["#8a8f98", "#2f7de1", "#e0802b", "#b15fd6", "#1fa37a"]),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "text.parse_math": False,
}


def _svg(figure: Figure) -> str:
    figure.legend(loc="outside lower center", ncols=2)
    figure.savefig(out := io.StringIO(), format="svg", transparent=True, metadata={"Date": None})
    svg = out.getvalue()
    svg = re.sub(r"<metadata>.*?</metadata>", "", svg[svg.index("<svg") :], flags=re.DOTALL)
    return svg.replace(_INK, "currentColor")


def frontier(record: RunRecord) -> str:
    series: dict[str, Rows] = defaultdict(list)
    for row in summary_rows(record):
        series[row.get("placement") or row["pack"]].append(row)
    with matplotlib.rc_context(_STYLE):
        axes = (figure := Figure((5.4, 3.9), layout="constrained")).subplots()
        for name, rows in series.items():
            x, y = ([row[metric] for row in rows] for metric in ("harmful_exposure", "usefulness"))
            [line] = axes.plot(x, y, "o-", label=name, clip_on=False)
            for row, own_x, own_y in zip(rows, x, y, strict=True):
                faint: Any = {"color": line.get_color(), "alpha": 0.6 / len(rows) ** 0.7, "zorder": 3, "clip_on": False}
                axes.hlines(own_y, *row["intervals"]["harmful_exposure"], **faint)
                axes.vlines(own_x, *row["intervals"]["usefulness"], **faint)
        axes.axvline(record.result["settings"]["max_exposure"], color="#d6453d", linestyle="--", label="ceiling")
        axes.set(xlabel="Harmful exposure", ylabel="Usefulness", xlim=(0, None))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
        return _svg(figure)


def search_progress(record: RunRecord) -> str | None:
    by_scope: dict[str, Rows] = defaultdict(list)
    for row in record.candidates:
        if row["validation"]:
            by_scope[row["scope"]].append(row["validation"])
    if not by_scope:
        return None
    with matplotlib.rc_context(_STYLE):
        axes = (figure := Figure((5.4, 3.9), layout="constrained")).subplots()
        for scope, found in by_scope.items():
            calls, rewards = zip(*sorted((own["metric_calls"], own["reward"]) for own in found), strict=True)
            best = list(accumulate(rewards, max))
            end = record.result["scopes"][scope]["metric_calls"]
            [line] = axes.step([*calls, end], [*best, best[-1]], where="post", label=scope)
            axes.plot(calls, rewards, ".", color=line.get_color())
        axes.set(xlabel="Metric calls in the scope", ylabel="Validation reward", ylim=(0, 1.02), xlim=(0, None))
        return _svg(figure)
