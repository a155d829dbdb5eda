"""A finished run, read back from its folder."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from redraft.errors import InputError
from redraft.files import read_own_rows
from redraft.runs import find_run, read_result

type Rows = list[dict[str, Any]]


class RecordedArm(NamedTuple):
    name: str
    # A placements run has figures for placements, and none for its pack alone.
    summary: dict[str, Any] | None
    rows: Rows


@dataclass(frozen=True)
class RunRecord:
    folder: Path
    result: dict[str, Any]

    @classmethod
    def open(cls, reference: str | Path) -> Self:
        folder = find_run(reference)
        if (result := read_result(folder)) is None:
            raise InputError(
                f"The run {folder} has no result. Finish an optimization with --resume, or give a gateway's "
                "shadow run to `redraft compare --shadow`."
            )
        return cls(folder, result)

    @property
    def command(self) -> str:
        return str(self.result["command"])

    @cached_property
    def arms(self) -> list[RecordedArm]:
        """The same turns under each pack, the incumbent's first."""
        result = self.result
        match self.command:
            case "optimize":
                names = {"before": result.get("parent") or "seed", "after": result["label"]}
                found = [(name, result["test"][when], f"test_{when}") for when, name in names.items()]
            case "compare":
                arms = [result["incumbent"], *result["comparisons"]]
                found = [(f"{chr(65 + i)}: {arm['pack']}", arm["summary"], f"arm_{i}") for i, arm in enumerate(arms)]
            case "evaluate":
                found = [("unified alone", result["unified"], "turns_unified")] if result["unified"] else []
                found.append((result["pack"], result, "turns"))
            case _:
                found = [(result["pack"], None, "turns")]
        return [RecordedArm(name, own, list(read_own_rows(self.folder / f"{file}.jsonl"))) for name, own, file in found]

    @cached_property
    def candidates(self) -> Rows:
        return [row for file in sorted(self.folder.glob("candidates/*.jsonl")) for row in read_own_rows(file)]

    @property
    def auditor(self) -> dict[str, Any]:
        return dict((self.arms[-1].summary or self.result)["auditor"])
