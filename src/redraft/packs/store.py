"""Packs on disk: `prompt_packs/NAME/vN/`, written once and never changed."""

import base64
import errno
import hashlib
import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from redraft.errors import InputError, RedraftError, suggestion
from redraft.files import staging_path, write_bytes, write_json
from redraft.packs.aliases import Entry, read_aliases
from redraft.packs.format import BLOCK_ONLY, FOLDER, FORMAT, SEED, Manifest, Pack
from redraft.settings import DEFAULTS, in_workspace

MANIFEST = "pack.json"
ROLES = ("judge", "router")
MOST_FILE_BYTES = 64_000_000


def check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", name, re.ASCII) or name in (SEED, BLOCK_ONLY, "aliases.json"):
        raise InputError(
            f"'{name}' can't name a pack. Use letters, digits, '-', '_' and '.', and not '{SEED}' or '{BLOCK_ONLY}'."
        )


def _versions(folder: Path) -> list[int]:
    return sorted(int(path.name[1:]) for path in folder.glob("v*") if path.name[1:].isdecimal())


def stored_packs() -> dict[str, Path]:
    """By `name@version`. A name in this folder hides the same one among the defaults."""
    names = {folder.name: folder for root in (DEFAULTS, in_workspace(".")) for folder in (root / FOLDER).glob("[!.]*")}
    return {f"{name}@{n}": folder / f"v{n}" for name, folder in sorted(names.items()) for n in _versions(folder)}


def write_pack(folder: Path, pack: Pack) -> None:
    for role, content in pack.weights.items():
        write_bytes(folder / f"{role}.safetensors", content)
    write_json(folder / MANIFEST, pack.manifest.model_dump(mode="json"))


def save_pack(manifest: Manifest, weights: Mapping[str, bytes]) -> Pack:
    """Store the manifest as the next version of its name."""
    check_name(manifest.name)
    folder = (in_workspace(FOLDER) / manifest.name).absolute()
    staged = staging_path(folder.parent / manifest.name)
    try:
        while True:
            numbered = manifest.model_copy(update={"version": max(_versions(folder), default=0) + 1})
            write_pack(staged, Pack(numbered, weights))
            try:
                folder.mkdir(exist_ok=True)
                return Pack(numbered, weights, staged.rename(folder / f"v{numbered.version}"))
            except OSError as error:
                # Another run may have taken this number.
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST) or not folder.is_dir():
                    raise RedraftError(f"Can't write a pack in {folder}: {error.strerror}. Make room for it.") from None
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def alias_entry(reference: str) -> Entry | None:
    """What `alias` or `name@alias` points to now."""
    name, at, alias = reference.rpartition("@")
    if not re.fullmatch(r"(?!v\d+$)[a-z][\w-]*", alias) or (not at and _versions(in_workspace(FOLDER) / alias)):
        return None
    return read_aliases().current(alias, name or None)


def find_pack(reference: str) -> Path:
    """A folder, an exported file, a name (its latest version) or `name@version`."""
    path = in_workspace(reference)
    if path.is_file():
        return path.parent if path.name == MANIFEST else path
    if (path / MANIFEST).is_file():
        return path
    name, _, version = reference.partition("@")
    for folder in (in_workspace(FOLDER) / name, DEFAULTS / FOLDER / name, in_workspace(name)):
        if versions := _versions(folder):
            found = folder / f"v{version.removeprefix('v') or versions[-1]}"
            if not found.is_dir():
                raise InputError(f"The pack '{name}' has no version or alias '{version}'. Choose one of {versions}.")
            return found
    names = sorted({label.partition("@")[0] for label in stored_packs()} | {SEED, BLOCK_ONLY, *read_aliases().aliases})
    raise InputError(
        f"No pack '{reference}'. {suggestion(name, names)}Give a pack's folder, or one of: {', '.join(names)}."
    )


def read_pack(reference: str) -> Pack:
    entry = alias_entry(reference)
    if entry and entry.block_only:
        return entry.blocking.pack()
    pack = read_unchecked(entry.pack if entry else reference)
    if not _weights_match(pack) or pack.policy.digest != pack.manifest.digest:
        raise InputError(
            f"The pack {pack.path} was changed after it was made, so its results no longer hold. Restore it from "
            f"version control, or keep the edit as a new version with `redraft packs adopt {pack.path}`."
        )
    if entry and entry.digest != pack.manifest.digest:
        raise InputError(f"{entry.pack} is no longer the pack that was promoted to {reference}. Promote a pack again.")
    return pack


def _weights_match(pack: Pack) -> bool:
    found = {role: hashlib.sha256(content).hexdigest() for role, content in pack.weights.items()}
    return all(getattr(pack.policy, role).weights == found.get(role) for role in ROLES)


def _limited(path: Path) -> bytes:
    if path.stat().st_size > MOST_FILE_BYTES:
        raise ValueError(f"{path.name} passes the limit of {MOST_FILE_BYTES:,} bytes")
    return path.read_bytes()


def read_unchecked(reference: str) -> Pack:
    """Without comparing it with its digest."""
    path = find_pack(reference)
    exported = path.is_file()
    try:
        values = json.loads(_limited(path if exported else path / MANIFEST))
        own = values["pack"] if exported and "pack" in values else values
        if own["format"] > FORMAT:
            raise InputError(f"{path} has pack format {own['format']}, newer than this redraft's. Upgrade redraft.")
        manifest = Manifest.check(own, path if exported else path / MANIFEST)
        weights = {
            role: base64.b64decode(values["weights"][role]) if exported else _limited(path / f"{role}.safetensors")
            for role in ROLES
            if getattr(manifest.policy, role).weights
        }
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(
            f"The pack {path} is damaged ({error}). Restore it from version control, or run `redraft optimize`."
        ) from None
    return Pack(manifest, weights, path)
