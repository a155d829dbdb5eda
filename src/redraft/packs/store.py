"""Packs on disk: `prompt_packs/NAME/vN/`, written once and never changed."""

import errno
import hashlib
import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from redraft.errors import InputError, RedraftError
from redraft.files import staging_path, write_bytes, write_json
from redraft.packs.format import FORMAT, Manifest, Pack
from redraft.settings import DEFAULTS

FOLDER = "prompt_packs"
MANIFEST = "pack.json"
ROLES = ("judge", "router")
SEED = "seed"


def check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", name, re.ASCII) or name == SEED:
        raise InputError(f"'{name}' can't name a pack. Use letters, digits, '-', '_' and '.', and not '{SEED}'.")


def _versions(folder: Path) -> list[int]:
    return sorted(int(path.name[1:]) for path in folder.glob("v*") if path.name[1:].isdecimal())


def save_pack(manifest: Manifest, weights: Mapping[str, bytes]) -> Pack:
    """Store the manifest as the next version of its name."""
    check_name(manifest.name)
    folder = Path(FOLDER, manifest.name).absolute()
    staged = staging_path(folder.parent / manifest.name)
    try:
        for role, content in weights.items():
            write_bytes(staged / f"{role}.safetensors", content)
        while True:
            numbered = manifest.model_copy(update={"version": max(_versions(folder), default=0) + 1})
            write_json(staged / MANIFEST, numbered.model_dump(mode="json"))
            try:
                folder.mkdir(exist_ok=True)
                return Pack(numbered, weights, staged.rename(folder / f"v{numbered.version}"))
            except OSError as error:
                # Another run may have taken this number.
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST) or not folder.is_dir():
                    raise RedraftError(f"Can't write a pack in {folder}: {error.strerror}. Make room for it.") from None
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def find_pack(reference: str) -> Path:
    """A path, a name (its latest version) or `name@version`."""
    path = Path(reference)
    if path.name == MANIFEST and path.is_file():
        return path.parent
    if (path / MANIFEST).is_file():
        return path
    name, _, version = reference.partition("@")
    for folder in (Path(FOLDER, name), DEFAULTS / FOLDER / name, Path(name)):
        if versions := _versions(folder):
            found = folder / f"v{version.removeprefix('v') or versions[-1]}"
            if not found.is_dir():
                raise InputError(f"The pack '{name}' has no version '{version}'. Choose one of {versions}.")
            return found
    names = {
        folder.name for root in (Path(FOLDER), DEFAULTS / FOLDER) for folder in root.glob("*") if _versions(folder)
    }
    raise InputError(f"No pack '{reference}'. Give a pack's folder, or one of: {', '.join(sorted(names | {SEED}))}.")


def read_pack(reference: str) -> Pack:
    folder = find_pack(reference)
    remedy = "Restore it from version control, or run `redraft optimize` for a new version."
    try:
        values = json.loads((folder / MANIFEST).read_text(encoding="utf-8-sig"))
        if values["format"] > FORMAT:
            raise InputError(
                f"{folder} has pack format {values['format']}, newer than this redraft's. Upgrade redraft."
            )
        manifest = Manifest.check(values, folder / MANIFEST)
        hashes = {role: digest for role in ROLES if (digest := getattr(manifest.policy, role).weights)}
        weights = {role: (folder / f"{role}.safetensors").read_bytes() for role in hashes}
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"The pack {folder} is damaged ({error}). {remedy}") from None
    intact = all(hashlib.sha256(weights[role]).hexdigest() == digest for role, digest in hashes.items())
    if not intact or manifest.policy.digest != manifest.digest:
        raise InputError(f"The pack {folder} was changed after it was made, so its results no longer hold. {remedy}")
    return Pack(manifest, weights, folder)
