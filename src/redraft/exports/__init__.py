"""A pack for another runtime. Every format takes its requests from the code that evaluation uses."""

import shutil
from pathlib import Path

from redraft.errors import InputError, RedraftError
from redraft.exports import folders
from redraft.exports.portable import portable
from redraft.files import check_output, staging_path, write_json
from redraft.programs.packs import open_pack
from redraft.settings import Settings

_FOLDERS = {"vllm": folders.for_vllm, "litellm": folders.for_litellm, "dspy": folders.for_dspy}


def export_pack(reference: str, to: str, out: Path, data: str | Path | None, settings: Settings) -> list[str]:
    if to != "json" and to not in _FOLDERS:
        raise InputError(f"Unknown format '{to}'. Choose among: json, {', '.join(_FOLDERS)}.")
    if data and to != "vllm":
        raise InputError("--data fills the batch input of --to vllm. Drop it for other formats.")
    pack = open_pack(reference, settings)
    if to == "json":
        out = out / f"{pack.manifest.name}.json" if out.is_dir() else out
        check_output(out, [pack.path, pack.path / "pack.json"] if pack.path else [])
        write_json(out, portable(pack))
        return [str(out)]
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} is there already. Give --out a new or empty folder.")
    staged = staging_path(out.absolute())
    try:
        _FOLDERS[to](folders.Export(staged, pack, reference, data))
        staged.replace(out)
    except OSError as error:
        raise RedraftError(f"Can't write {out}: {error.strerror}. Choose another --out.") from None
    finally:
        shutil.rmtree(staged, ignore_errors=True)
    return sorted(str(path) for path in out.rglob("*") if path.is_file())
