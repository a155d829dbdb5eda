"""The pack that a command works with: a stored one, adjusted to the settings, or the unoptimized seed."""

import logging
from pathlib import Path
from typing import Any

from redraft.filters import load_filter
from redraft.judges import Judge, load_judge
from redraft.packs.format import Manifest, Pack, Part, Policy
from redraft.packs.store import SEED, read_pack
from redraft.programs.definitions import load_program
from redraft.rewards import load_reward
from redraft.routing import Router, load_router
from redraft.settings import Settings
from redraft.turns import SCOPES

log = logging.getLogger(__name__)

STARTER = "starter"
_FROM_SETTINGS = {"model", "filter", "filter_threshold", "release", "safe_message", "support_message", "max_new_tokens"}


def _load_part(role: str, settings: Settings) -> tuple[Part, dict[str, bytes]]:
    part: Judge | Router = load_judge(settings.judge) if role == "judge" else load_router(settings.router)
    return Part.holding(part.name, part.weights, part.rubrics), {role: part.weights} if part.weights else {}


def seed_pack(settings: Settings) -> Pack:
    fingerprint = load_filter(settings.filter).fingerprint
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
    if reference == SEED:
        return seed_pack(settings)
    pack = read_pack(str(reference))
    chosen = settings.model_dump(include=settings.model_fields_set & _FROM_SETTINGS)
    changes: dict[str, Any] = {name: value for name, value in chosen.items() if value != getattr(pack.policy, name)}
    weights = dict(pack.weights)
    for role in sorted(settings.model_fields_set & {"judge", "router"}):
        part, own = _load_part(role, settings)
        if part != getattr(pack.policy, role):
            changes[role] = part
            weights.pop(role, None)
            weights |= own
    if not changes:
        return pack
    log.warning(
        "The pack %s was made with another %s, so its recorded results don't apply.", pack.label, " and ".join(changes)
    )
    if "filter" in changes:
        changes["filter_fingerprint"] = None
    return Pack(pack.with_policy(**changes).manifest, weights, pack.path)
