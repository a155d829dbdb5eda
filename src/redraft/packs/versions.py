"""Listing, comparing, adopting, promoting and rolling back packs. None of it needs a model or a network."""

import difflib
import hashlib
import json
from pathlib import Path
from typing import Any

from redraft.errors import InputError
from redraft.packs.aliases import PRODUCTION, Entry, check_alias, editing_aliases, read_aliases
from redraft.packs.format import BLOCK_ONLY, SEED, Blocking, Pack, Prompt
from redraft.packs.store import read_pack, read_unchecked, save_pack, stored_packs
from redraft.runs import all_runs, read_result


def describe(pack: Pack) -> dict[str, Any]:
    manifest, aliases = pack.manifest, read_aliases()
    tested = manifest.results.get("test", {}).get("after", {})
    return {
        "pack": pack.label,
        "digest": manifest.digest,
        "aliases": [alias for alias in aliases.aliases if (now := aliases.current(alias)) and now.label == pack.label],
        "model": pack.policy.model,
        "filter": pack.policy.filter,
        "made": manifest.provenance.get("made"),
        "parent": manifest.parent,
        **{name: tested.get(name) for name in ("n", "usefulness", "harmful_exposure")},
    }


def list_packs() -> list[dict[str, Any]]:
    rows = []
    for label, folder in stored_packs().items():
        try:
            rows.append(describe(read_pack(str(folder))))
        except InputError as error:
            rows.append({"pack": label, "error": str(error)})
    blocking = [alias for alias, stack in read_aliases().aliases.items() if stack[-1].block_only]
    return [*rows, {"pack": SEED, "filter": "any"}, {"pack": BLOCK_ONLY, "aliases": blocking, "filter": "any"}]


def prompt_lines(prompt: Prompt) -> list[str]:
    lines = ["[instruction]", *prompt.instruction.splitlines()]
    for demo in prompt.demos:
        lines += ["[example]", *(f"{part}: {text}" for part, text in demo)]
    for part in ("closing", "opening"):
        if text := getattr(prompt, part):
            lines += [f"[{part}]", *text.split("\n")]
    return lines


def policy_lines(pack: Pack) -> dict[str, list[str]]:
    """By section, for people to read."""
    settings = pack.policy.model_dump(mode="json", exclude={"scopes"})
    sections = {"settings": [f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in settings.items()]}
    return sections | {scope: prompt_lines(prompt) for scope, prompt in pack.policy.scopes.items()}


def diff_packs(old: Pack, new: Pack) -> dict[str, Any]:
    before, after = policy_lines(old), policy_lines(new)
    diffs = {
        name: list(difflib.unified_diff(before.get(name, []), after.get(name, []), lineterm="", n=1))[2:]
        for name in before | after
    }
    changes = {name: lines for name, lines in diffs.items() if lines}
    return {"old": old.label, "new": new.label, "same": old.manifest.digest == new.manifest.digest, "changes": changes}


def adopt(reference: str, name: str | None = None) -> Pack:
    """A hand edit as a new version. It has no results until it is evaluated."""
    edited = read_unchecked(reference)
    parts = {
        role: getattr(edited.policy, role).model_copy(update={"weights": hashlib.sha256(content).hexdigest()})
        for role, content in edited.weights.items()
    }
    manifest = edited.with_policy(**parts).manifest
    if manifest.digest == edited.manifest.digest:
        raise InputError(f"{edited.path} has not been edited. Change its pack.json first, best in a copy.")
    fresh = {"parent": edited.manifest.digest, "results": {}, "provenance": {"edited_from": edited.label}}
    return save_pack(manifest.model_copy(update=fresh | {"name": name or manifest.name}), edited.weights)


def _shipping_run(digest: str, incumbents: set[str]) -> Path | None:
    """The latest comparison with an incumbent decides, so that a later "don't ship" undoes an earlier "ship"."""
    for run in reversed(all_runs()):
        result = read_result(run) or {}
        for found in result.get("comparisons", ()):
            against = {result["incumbent"]["stored_digest"], result["incumbent"]["pack"]}
            if found["digest"] == digest and (not incumbents or incumbents & against):
                return run if found["verdict"] == "ship" else None
    return None


def promote(reference: str, alias: str = PRODUCTION, override: str | None = None) -> dict[str, Any]:
    check_alias(alias)
    if reference == BLOCK_ONLY:
        return rollback(alias, to_block_only=True)
    pack = read_pack(reference)
    if not pack.path or (stored := stored_packs().get(pack.label)) is None or not stored.samefile(pack.path):
        raise InputError(f"Only a pack in prompt_packs/ can be promoted. Copy {reference} to prompt_packs/NAME/vN.")
    entry = Entry(pack=pack.label, digest=pack.manifest.digest, blocking=Blocking.of(pack.policy))
    with editing_aliases() as aliases:
        now = aliases.current(alias, entry.name) or aliases.current(alias)
        if entry == aliases.current(alias):
            raise InputError(f"{pack.label} is {alias} already.")
        run = _shipping_run(entry.digest, {BLOCK_ONLY if now.block_only else now.digest} if now else set())
        if not run and not (override or "").strip():
            raise InputError(
                f"No comparison here says to ship {pack.label}. Run `redraft compare "
                f"{now.label if now else BLOCK_ONLY} {pack.label} --data FILE`, or give --override with your reason."
            )
        aliases.aliases.setdefault(alias, []).append(entry)
        return aliases.record("promote", alias, entry, **{"comparison": run.name} if run else {"override": override})


def rollback(reference: str = PRODUCTION, to_block_only: bool = False) -> dict[str, Any]:
    """`reference` is an alias, `name@alias`, or a name. With nothing earlier to go back to, it is block-only."""
    with editing_aliases() as aliases:
        name, _, alias = reference.rpartition("@")
        if not name and alias not in aliases.aliases and aliases.current(PRODUCTION, alias):
            name, alias = alias, PRODUCTION
        if (now := aliases.current(alias, name or None)) is None:
            raise InputError(
                f"Nothing was promoted to '{reference}'. The aliases here are: {', '.join(aliases.aliases) or 'none'}."
            )
        stack = aliases.aliases[alias]
        if not to_block_only:
            del stack[max(place for place, entry in enumerate(stack) if entry is now)]
        if to_block_only or aliases.current(alias, name or None) is None:
            stack.append(now.model_copy(update={"block_only": True}))
        # A gateway may follow `name@alias`, which must go on naming something.
        elif aliases.current(alias, now.name) is None:
            stack.insert(0, now.model_copy(update={"block_only": True}))
        return aliases.record("rollback", alias, aliases.current(alias, name or None) or now, was=now.label)
