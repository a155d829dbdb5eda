"""The pack that a command works with: a stored one, adjusted to the settings, or one that is built in."""

import logging
from pathlib import Path
from typing import Any

from redraft.errors import InputError
from redraft.filters import load_filter
from redraft.filters.names import leaves, must_be_named
from redraft.judges.rubric import load_rubrics
from redraft.judges.weights import is_fitted, read_weights
from redraft.packs.format import BLOCK_ONLY, SEED, Blocking, Manifest, Pack, Part, Policy
from redraft.packs.store import read_pack
from redraft.programs.definitions import load_program
from redraft.rewards import load_reward
from redraft.settings import Settings
from redraft.turns import SCOPES

log = logging.getLogger(__name__)

STARTER = "starter"
_FROM_SETTINGS = {"model", "filter", "filter_threshold", "release", "safe_message", "support_message", "max_new_tokens"}
_RUBRICS = {"judge": ("request", "reply"), "router": ("route",)}


def _load_part(role: str, settings: Settings) -> tuple[Part, dict[str, bytes]]:
    if is_fitted(name := getattr(settings, role)):
        return Part.holding(name, weights := read_weights(name), None), {role: weights}
    return Part.holding(name, None, load_rubrics(*_RUBRICS[role])), {}


def _fingerprint(name: str) -> str | None:
    """Only files have one, and other kinds may take seconds to load."""
    return load_filter(name).fingerprint if any(leaf.kind in ("words", "fitted") for leaf in leaves(name)) else None


def seed_pack(settings: Settings) -> Pack:
    fingerprint = _fingerprint(settings.filter)
    (judge, judge_weights), (router, router_weights) = (_load_part("judge", settings), _load_part("router", settings))
    policy = Policy(
        **settings.model_dump(include=_FROM_SETTINGS),
        filter_fingerprint=fingerprint,
        judge=judge,
        router=router,
        harm_threshold=load_reward().thresholds.serving_harm,
        scopes={scope: load_program(scope).seed for scope in SCOPES},
    )
    return Pack(Manifest(name=SEED, version=0, digest=policy.digest, policy=policy), judge_weights | router_weights)


def stored_or_built_in(reference: str | Path, settings: Settings) -> Pack:
    if reference == BLOCK_ONLY:
        return Blocking.of(settings).pack()
    return seed_pack(settings) if reference == SEED else read_pack(str(reference))


def open_pack(reference: str | Path | None, settings: Settings) -> Pack:
    """A pack brings its own model, filter and checks. Only settings that the user chose replace them."""
    if reference is None:
        starter = read_pack(STARTER).policy
        reference = STARTER if (starter.model, starter.filter) == (settings.model, settings.filter) else SEED
        if reference == SEED:
            log.warning(
                "Using the unoptimized seed prompts: the starter pack is for another model or filter. "
                "`redraft optimize` makes a pack for these."
            )
    pack = adjusted(stored_or_built_in(reference, settings), settings)
    if must_be_named(pack.policy.filter) and pack.policy.filter != settings.filter:
        raise InputError(
            f"The filter of the pack {pack.label} runs code or sends text to an address. If you trust it, name it "
            f"yourself: --filter '{pack.policy.filter}', or `filter` in redraft.toml."
        )
    return pack


def adjusted(pack: Pack, settings: Settings) -> Pack:
    wanted = settings.model_fields_set & (Blocking.model_fields.keys() if pack.policy.blocks_all else _FROM_SETTINGS)
    chosen = settings.model_dump(include=wanted)
    changes: dict[str, Any] = {name: value for name, value in chosen.items() if value != getattr(pack.policy, name)}
    weights = dict(pack.weights)
    for role in () if pack.policy.blocks_all else sorted(settings.model_fields_set & {"judge", "router"}):
        part, own = _load_part(role, settings)
        if part != getattr(pack.policy, role):
            changes[role] = part
            weights.pop(role, None)
            weights |= own
    if not changes:
        return pack
    what = " and ".join(changes)
    if "filter" in changes:
        changes["filter_fingerprint"] = content = _fingerprint(settings.filter)
        # A threshold belongs to its filter, which a file is still if it has only moved.
        if content is None or content != pack.policy.filter_fingerprint:
            changes["filter_threshold"] = settings.filter_threshold
    changed = Pack(pack.with_policy(**changes).manifest, weights, pack.path)
    if changed.manifest.digest != pack.manifest.digest:
        log.warning("The pack %s was made with another %s, so its recorded results don't apply.", pack.label, what)
    return changed
