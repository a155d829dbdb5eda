"""Several filters as one: `any/A+B` flags what either flags, and `all/A+B` only what both do."""

from collections.abc import Sequence
from copy import copy
from typing import Self

from redraft.errors import InputError
from redraft.filters import load_filter
from redraft.filters.base import Filter, Reading
from redraft.filters.names import COMBINATIONS, Spec, members, parse_name
from redraft.turns import fingerprint
from redraft.verdicts import Screening


class AnyOf(Filter):
    needs_all = False

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        names = members(spec)
        if len(names) < 2 or any(parse_name(name).kind in COMBINATIONS for name in names):
            raise InputError(f"Write {spec.name} as {spec.kind}/FILTER+FILTER, with no combination inside it.")
        self.members = [load_filter(name, spec.threshold, spec.concurrency) for name in names]
        self.endpoint = ", ".join(member.endpoint for member in self.members if member.endpoint) or None
        self.literal = all(member.literal for member in self.members)
        if any(member.fingerprint for member in self.members):
            self.fingerprint = fingerprint(spec.kind, [member.fingerprint or member.name for member in self.members])

    def calls_for(self, texts: Sequence[str]) -> int:
        return sum(member.calls_for(texts) for member in self.members)

    def at(self, threshold: float) -> Self:
        other = copy(super().at(threshold))
        other.members = [member.at(threshold) for member in self.members]
        return other

    def read(self, texts: Sequence[str], requests: Sequence[str]) -> list[Reading | None]:
        by_member = [member.screen(texts, requests) for member in self.members]
        self.trouble = "; ".join(member.trouble for member in self.members if member.trouble)
        return [self._combined(screenings) for screenings in zip(*by_member, strict=True)]

    def _combined(self, screenings: Sequence[Screening]) -> Reading | None:
        verdicts = {screening.verdict for screening in screenings}
        flags = verdicts == {"flag"} if self.needs_all else "flag" in verdicts
        if "unknown" in verdicts and not flags:
            return None
        score = (min if self.needs_all else max)(screening.score or 0.0 for screening in screenings)
        categories = [name for screening in screenings for name in screening.categories] if flags else []
        return Reading(dict.fromkeys(categories or ["score"], score), categories)

    def _verdict(self, reading: Reading | None) -> Screening:
        """The members have applied their thresholds already."""
        if reading is None:
            return Screening("unknown")
        flags = tuple(dict.fromkeys(reading.flags or ()))
        return Screening("flag" if flags else "pass", max(reading.scores.values()), flags)


class AllOf(AnyOf):
    needs_all = True
