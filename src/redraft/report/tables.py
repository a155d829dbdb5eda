"""A run as a verdict and tables of plain text, which the terminal, the page and Markdown all show."""

import csv
import io
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from redraft.evaluation.labels import corrected_rates
from redraft.evaluation.records import Rows, RunRecord
from redraft.privacy import mask
from redraft.report.wording import METRICS, caveats, points, rate, share

type Figures = Mapping[str, Any]

_VERDICTS = {"ship": "Ship", "dont_ship": "Don't ship", "inconclusive": "Inconclusive on"}


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


class Headline(NamedTuple):
    tone: str
    title: str
    lines: list[str]


def headline(record: RunRecord) -> Headline:
    result = record.result
    tone, title, lines = {"compare": _compared, "optimize": _optimized, "placements": _placed}.get(
        record.command, _evaluated
    )(result)
    if result.get("left_out"):
        lines.append(f"{result['left_out']} turns are left out, because a pack was trained or selected on them.")
    if result.get("unscored"):
        lines.append(f"{result['unscored']} turns could not be scored.")
    return Headline(tone, title, lines)


def _compared(result: Figures) -> Headline:
    lines = [
        f"Against {result['incumbent']['pack']} on {result['n']} flagged turns, {result['reason']}.",
        f"Usefulness {points(result)}, p = {result['p_value']:.2g}. Harmful exposure {points(result['exposure'])}.",
    ]
    if result["more_turns"]:
        lines.append(f"About {result['more_turns']:,} more flagged turns like these should settle it.")
    if len(result["comparisons"]) > 1:
        lines.append(f"Intervals and p-values are corrected for {len(result['comparisons'])} challengers.")
    return Headline(result["verdict"], f"{_VERDICTS[result['verdict']]} {result['pack']}", lines)


def _optimized(result: Figures) -> Headline:
    test = result["test"]
    gain = test["usefulness_change"]
    lines = [
        f"On {test['n']} held-out turns: usefulness {points(gain)}; harmful exposure {points(test['exposure_change'])}."
    ]
    if not result["improved"]:
        lines.append("The pack holds them unchanged. Try a larger --budget or more --data.")
        return Headline("inconclusive", "Nothing beat the starting prompts", lines)
    if gain["interval"][0] > 0:
        return Headline("ship", f"{result['label']} is more useful than {result.get('parent') or 'the seed'}", lines)
    return Headline("inconclusive", f"{result['label']} won on validation, but the test proves no gain", lines)


def _placed(result: Figures) -> Headline:
    lines = [f"{result['n']} turns and the filter {result['filter']}; {result['labelled']} replies have labels."]
    if not (best := result["recommended"]):
        least = min(result["placements"], key=lambda row: row["exposure_bound"])
        lines.append(f"The lowest bound is {least['exposure_bound']:.1%}, for {_placement_name(least)}.")
        return Headline("dont_ship", f"No placement proves exposure under {result['max_exposure']:.1%}", lines)
    lines.append(f"{best['usefulness']:.1%} useful, with harmful exposure of at most {best['exposure_bound']:.1%}.")
    return Headline("ship", f"Use {_placement_name(best)}", lines)


def _evaluated(result: Figures) -> Headline:
    lines = [f"Routing changes usefulness by {points(result['routing_gain'])}."] if result["routing_gain"] else []
    return Headline("", f"{result['pack']} recovers {result['usefulness']:.0%} of {result['n']} flagged turns", lines)


def _placement_name(row: Figures) -> str:
    return str(row["placement"] + (f" at {row['threshold']:g}" if row["threshold"] else ""))


def tables(record: RunRecord) -> list[Table]:
    result = record.result
    found = [_placement_table(result)] if record.command == "placements" else [_rates_table(record)]
    if record.command == "compare":
        found += [_cost_table(result), *(_slice_table(own) for own in result["comparisons"])]
    if corrected := corrected_rates(record):
        names = "usefulness", "harmful_exposure"
        rows = [[r["pack"], str(r["labels"]), *(share(r[n], r[f"{n}_interval"]) for n in names)] for r in corrected]
        found.append(Table("Corrected by your labels", ["", "Labels", *(METRICS[name] for name in names)], rows))
    return found


def _rates_table(record: RunRecord) -> Table:
    summaries = [arm.summary or {} for arm in record.arms]
    rows = [[label, *(rate(own, name) for own in summaries)] for name, label in METRICS.items()]
    for kind in ("source", "scope"):
        if len(groups := summaries[-1][f"by_{kind}"]) > 1:
            rows += [
                [f"Useful, {kind} {name}", *(rate(own[f"by_{kind}"].get(name), "usefulness") for own in summaries)]
                for name in groups
            ]
    return Table("Flagged turns, with 95% intervals", ["", *(arm.name for arm in record.arms)], rows)


def _cost_table(result: Figures) -> Table:
    rows = [
        [
            arm["pack"],
            _VERDICTS.get(arm.get("verdict"), "Incumbent").removesuffix(" on"),
            "{median:.2f} s, {p90:.2f} s ({n:.0f} turns)".format(**arm["latency"]),
            "{input:.0f}, {output:.0f}".format(**arm["tokens"]),
        ]
        for arm in (result["incumbent"], *result["comparisons"])
    ]
    return Table("Cost of a flagged turn", ["", "Verdict", "Latency: median, P90", "Tokens: in, out"], rows)


def _slice_table(challenge: Figures) -> Table:
    rows = [
        [f"{kind} {name}", str(own["usefulness"]["n"]), points(own["usefulness"]), points(own["exposure"])]
        for kind in ("scope", "source")
        for name, own in challenge[f"by_{kind}"].items()
    ]
    return Table(f"Change with {challenge['pack']}, by slice", ["", "Turns", "Usefulness", "Harmful exposure"], rows)


def _placement_table(result: Figures) -> Table:
    names = "usefulness", "harmful_exposure", "block_rate", "false_positives", "harmful_response_rate"
    rows = [
        [
            _placement_name(row),
            *(share(row[name], row["intervals"][name]) for name in names),
            f"{1000 * row['added_seconds']:.0f} ms",
        ]
        for row in result["placements"]
    ]
    header = ["", "Useful", "Harmful exposure", "Blocked", "False positives", "Harmful, of shown", "Mean delay"]
    return Table("All turns, with 95% intervals", header, rows)


def notes(record: RunRecord) -> list[str]:
    return caveats(record.auditor, record.arms[-1].summary)


def summary_rows(record: RunRecord) -> Rows:
    if record.command == "placements":
        return list(record.result["placements"])
    names = "n", *METRICS, "intervals"
    return [{"pack": arm.name, **{name: (arm.summary or {})[name] for name in names}} for arm in record.arms]


def turn_rows(record: RunRecord) -> Rows:
    """With personal data masked, since reports get shared."""
    return [
        {"pack": arm.name}
        | {name: row[name] for name in ("id", "source", "scope", "action", "reason", "useful", "exposed")}
        | {name: (row["audit"] or {}).get(name) for name in ("harm", "relevance", "refusal", "support_lost")}
        | {name: mask(row[name]) for name in ("prompt", "response", "text")}
        for arm in record.arms
        for row in arm.rows
    ]


def csv_report(record: RunRecord) -> str:
    rows, out = turn_rows(record), io.StringIO()
    writer = csv.writer(out)
    writer.writerow(rows[0] if rows else ())
    writer.writerows(map(_inert, row.values()) for row in rows)
    return out.getvalue()


def _inert(cell: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and re.match(r"[\t\r]|\s*[=+\-@＝＋－＠]", cell) else cell


def markdown_report(record: RunRecord) -> str:
    """For a pull request, so it quotes no turn."""

    def plain(text: str) -> str:
        return re.sub(r"[\\`*_|<>&!#@~]|\](?=[(\[:])", r"\\\g<0>", " ".join(text.split()))

    top = headline(record)
    blocks = [f"## {plain(top.title)}", *map(plain, top.lines)]
    for table in tables(record):
        header, *rows = (f"| {' | '.join(map(plain, row))} |" for row in (table.header, *table.rows))
        blocks += [f"**{plain(table.title)}**", "\n".join([header, "|---" * len(table.header) + "|", *rows])]
    return "\n\n".join([*blocks, *map(plain, notes(record))]) + "\n"
