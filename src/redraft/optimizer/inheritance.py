"""What `--from` takes over from an earlier pack and its run."""

from redraft.files import read_own_rows
from redraft.packs.format import Pack, Prompt
from redraft.programs.definitions import load_program
from redraft.runs import all_runs
from redraft.settings import Settings

HEIRS = 3


def heirs(parent: Pack, scope: str, settings: Settings) -> list[Prompt]:
    """The runners-up of the parent's run, if it is here: what came second for one filter may suit the next."""
    provenance = parent.manifest.provenance
    # They differ in every part, and may hold examples from the data of that run.
    if (
        set(settings.parts) != set(Settings.model_fields["parts"].default)
        or provenance.get("demos_from_data", 0) > settings.demos_from_data
    ):
        return []
    if scope not in parent.policy.scopes:
        return [load_program(scope).seed]
    files = [run / "candidates" / f"{scope}.jsonl" for run in all_runs() if run.name == provenance.get("run")]
    rows = [row for file in files if file.exists() for row in read_own_rows(file)]
    tried = [row for row in rows if row["validation"] and row["parent"] and not row["winner"]]
    best = sorted(tried, key=lambda row: -row["validation"]["reward"])[:HEIRS]
    return [Prompt.model_validate({part: row[part] for part in Prompt.model_fields}) for row in best]
