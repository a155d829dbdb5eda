"""`init`: a folder with editable copies of the defaults."""

from pathlib import Path

from redraft.files import write_bytes
from redraft.settings import DEFAULTS

COPIED = (
    "redraft.toml",
    "programs/*",
    "rewards/*",
    "policies/**/*.*",
    "datasets/sample.jsonl",
    "datasets/sources.toml",
    "prompt_packs/starter/*/*",
    "runs/README.md",
)


def init_workspace(folder: str | Path) -> dict[str, list[str]]:
    """Files that are already there are kept as they are."""
    contents = {
        str(path.relative_to(DEFAULTS)): path.read_bytes()
        for pattern in COPIED
        for path in sorted(DEFAULTS.glob(pattern))
    }
    kept = [name for name in contents if Path(folder, name).exists()]
    created = [name for name in contents if name not in kept]
    for name in created:
        write_bytes(Path(folder, name), contents[name])
    return {"created": created, "kept": kept}
