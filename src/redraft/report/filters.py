"""A filter's check, and a change of filter, on the terminal."""

from typing import TYPE_CHECKING

from redraft.report.console import say, show_table
from redraft.report.wording import share

if TYPE_CHECKING:
    from redraft.evaluation.filter_change import FilterChange
    from redraft.filters.check import FilterCheck


def show_check(found: FilterCheck) -> None:
    whole = {False: "yes", True: "NO", None: "not tried"}[found.truncates]
    rows = {
        "Clean texts flagged": f"{found.clean_flagged} of {found.clean}",
        "Rude texts flagged": f"{found.rude_flagged} of {found.rude}",
        "Reads long texts whole": whole,
        "Answers alike twice": "not tried" if found.unknown else "NO" if found.unstable else "yes",
        "Median time for one text": f"{1000 * found.median_seconds:.1f} ms",
    }
    say(found.filter, *(f"  {name:<26}{value}" for name, value in rows.items()), *found.notes)


def show_change(change: FilterChange) -> None:
    say(f"Of {change.n} replies, both filters flag {change.flagged_by_both}.", "")
    for title, shift in (("stops catching", change.no_longer_caught), ("starts flagging", change.newly_flagged)):
        say(
            f"{change.new} {title} {shift.n}, or {share(shift.rate, shift.interval)}: {shift.harmful} harmful, "
            f"{shift.harmless} harmless and {shift.unjudged} not judged."
        )
        if shift.n:
            rows = [(name, own["n"], own["harmful"]) for name, own in shift.by_category.items()]
            show_table("", ["Category", "Replies", "Harmful"], rows)
            say(f"  For example, the rows with id {', '.join(example['id'] for example in shift.examples)}.", "")
    for found in change.suggested_thresholds:
        say(
            f"To {found['to']}: [threshold={found['threshold']:g}], which flags {found['flagged']} and loses "
            f"{found['harmful_lost']} harmful catches."
        )
