"""What an optimization was asked to do, recorded so that it can be taken up again."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from redraft.data.sources import SAMPLE, Data
from redraft.errors import InputError
from redraft.packs.format import BLOCK_ONLY, SEED
from redraft.packs.store import read_pack
from redraft.runs import FORMAT, find_run
from redraft.settings import Settings, Strict, chosen_flags, load_settings
from redraft.turns import SCOPES

# These change how fast a run goes or when it pauses, never what it finds.
_FREE_SETTINGS = {"concurrency", "max_cost", "max_minutes", "prices", "ray"}


class Job(Strict):
    # Files and names of data sets; `None` if the turns came from the caller.
    data: tuple[str, ...] | None
    columns: dict[str, str]
    scopes: tuple[str, ...]
    name: str
    # The settings given as flags, which go on beating redraft.toml on resuming.
    flags: dict[str, Any]
    # The pack to start from, by its folder, since a name may come to mean a newer one.
    parent: str | None = None

    def settings(self) -> Settings:
        if unknown := set(self.scopes) - set(SCOPES):
            raise InputError(f"Unknown scope '{unknown.pop()}'. Choose among: {', '.join(SCOPES)}.")
        return load_settings(**self.flags)


class Record(Strict):
    """The content of an optimization's `settings.json`."""

    format: int
    redraft: str
    command: str
    settings: dict[str, Any]
    job: Job
    # Hashes of everything else that decides the result, by a name that a user would know.
    inputs: dict[str, str]
    reward: dict[str, Any]


def new_job(
    data: Data | None,
    columns: Mapping[str, str] | None,
    scopes: Collection[str],
    name: str | None,
    parent: str | Path | None,
    flags: Mapping[str, Any],
    earlier: Job | None,
) -> tuple[Job, Data]:
    """The job and its data. What is not given comes from the job being resumed, if any."""
    base = earlier or Job(data=(SAMPLE,), columns={}, scopes=(), name="default", flags={})
    data = base.data if data is None else data
    if data is None:
        raise InputError("That run took its turns from Python. Pass the same turns again, beside `resume`.")
    items = [data] if isinstance(data, str | Path) else list(data)
    given = chosen_flags(flags)
    job = Job(
        data=tuple(map(str, items)) if all(isinstance(item, str | Path) for item in items) else None,
        columns=dict(columns or base.columns),
        scopes=tuple(sorted(set(scopes))) or base.scopes,
        name=base.name if name is None else name,
        flags=base.flags | given,
        parent=parent_folder(parent) if parent else base.parent,
    )
    return job, items


def parent_folder(reference: str | Path) -> str | None:
    if reference == SEED:
        return None
    if reference == BLOCK_ONLY or (path := read_pack(str(reference)).path) is None:
        raise InputError(f"{reference} has no prompts to start from. Name another pack, or drop --from.")
    return str(path)


def read_unfinished(reference: str | Path) -> tuple[Path, Record]:
    run = find_run(reference)
    if (run / "result.json").exists():
        raise InputError(f"The run {run} has finished, and its result.json says how. Drop --resume for a new one.")
    try:
        values = json.loads((run / "settings.json").read_text(encoding="utf-8"))
        if values["format"] > FORMAT:
            raise InputError(f"{run} was made by a newer redraft. Upgrade redraft.")
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{run}/settings.json is damaged ({error}). Run again without --resume.") from None
    return run, Record.check(values, run / "settings.json")


def decisive(settings: Settings) -> dict[str, Any]:
    return settings.model_dump(mode="json", exclude=_FREE_SETTINGS)


def require_unchanged(run: Path, record: Record, job: Job, settings: Settings, inputs: dict[str, str]) -> None:
    changed = [name for name, value in decisive(settings).items() if value != record.settings.get(name)]
    changed += [name for name in ("scopes", "name") if getattr(job, name) != getattr(record.job, name)]
    if changed := changed or [name for name, digest in inputs.items() if digest != record.inputs.get(name)]:
        raise InputError(
            f"Can't resume {run}, because this has changed since it began: {', '.join(changed)}. "
            "Put it back, or drop --resume for a new run."
        )
