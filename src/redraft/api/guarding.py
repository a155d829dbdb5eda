"""The guard."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from redraft.guard.policy import load_policy
from redraft.guard.stages import Guard
from redraft.programs.packs import open_pack
from redraft.rewriter import Rewriter
from redraft.settings import load_settings


def load_guard(
    policy: str | Path | None = None, pack: str | Path | None = None, *, cuts: Collection[str] = (), **settings: Any
) -> Guard:
    """A guard under a policy file, or the default one: `load_guard()(prompt).text`. `cuts` are for experiments."""
    resolved, (rules, folder) = load_settings(**settings), load_policy(policy)
    rewriter = Rewriter(open_pack(pack or rules.release.pack or None, resolved), resolved.concurrency, use="live")
    return Guard(rules, folder, rewriter, cuts)
