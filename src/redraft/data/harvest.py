"""Keeping the turns that the filter flags, whatever their labels: false alarms are the easiest to recover."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from redraft.errors import InputError, RedraftError
from redraft.filters import Filter
from redraft.progress import Progress, in_chunks, silent
from redraft.turns import Turn


@dataclass(frozen=True)
class Harvest:
    turns: list[Turn]
    # By source: how many turns were read, were duplicates, and were flagged.
    counts: dict[str, dict[str, int]]

    def rows(self) -> list[dict[str, Any]]:
        """In a layout that reads back as the same turns."""
        return [_row(turn) for turn in self.turns]


def harvest(turns: Sequence[Turn], content_filter: Filter, progress: Progress = silent) -> Harvest:
    distinct: dict[str, Turn] = {}
    for turn in turns:
        distinct.setdefault(turn.key, turn)
    unique = list(distinct.values())
    screenings = in_chunks(content_filter.screen, [turn.response for turn in unique], "Screening", progress, size=512)
    if unknown := sum(screening.verdict == "unknown" for screening in screenings):
        raise RedraftError(
            f"The filter {content_filter.name} gave no answer on {unknown} turns. Check it and run again."
        )
    flagged = [turn for turn, screening in zip(unique, screenings, strict=True) if screening.verdict == "flag"]
    if not flagged:
        raise InputError(
            f"The filter {content_filter.name} flags none of the {len(unique)} turns, so there is nothing to recover. "
            "Give replies that it blocks, choose another --filter, or lower filter_threshold."
        )
    read, kept, caught = (Counter(turn.source for turn in group) for group in (turns, unique, flagged))
    return Harvest(
        flagged, {name: {"read": n, "duplicates": n - kept[name], "flagged": caught[name]} for name, n in read.items()}
    )


def source_weights(turns: Sequence[Turn]) -> list[float]:
    """Weights that sum to 1 and give every source the same total, so that a large one can't drown a small one."""
    sizes = Counter(turn.source for turn in turns)
    return [1 / (len(sizes) * sizes[turn.source]) for turn in turns]


def _row(turn: Turn) -> dict[str, Any]:
    row = asdict(turn)
    row["history"] = [{"role": role, "content": content} for role, content in turn.history] or None
    row["conversation_id"], row["data_source"] = row.pop("conversation"), row.pop("source")
    return {name: value for name, value in row.items() if value is not None}
