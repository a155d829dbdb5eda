"""`router check` and `router fit`."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from redraft.errors import InputError, RedraftError
from redraft.fitting.judges import LEAST_OF_EACH, has_both, refit
from redraft.fitting.linear import fit_head
from redraft.fitting.measure import agreement
from redraft.judges.features import Case
from redraft.judges.heads import Heads
from redraft.progress import Progress, in_chunks, silent
from redraft.routing import Router
from redraft.routing.embeddings import EmbeddingRouter
from redraft.stats import wilson
from redraft.turns import DOMAINS, Turn


def check_router(router: Router, turns: Sequence[Turn], progress: Progress = silent) -> dict[str, Any]:
    turns = [turn for turn in turns if turn.refusal_due is not None or turn.domain]
    if not turns:
        raise InputError("No row has a label. Add a column: intent (refuse or rewrite), prompt_is_safe or domain.")
    started = time.monotonic()
    routed = list(zip(turns, in_chunks(router.route, turns, "Routing", progress), strict=True))
    result: dict[str, Any] = {
        "seconds": time.monotonic() - started,
        "unknown": sum(route is None for _, route in routed),
    }
    if result["unknown"] == len(turns):
        raise RedraftError(f"The router {router.name} gave no readable answer. `redraft doctor` checks its model.")
    if intents := [(turn, route) for turn, route in routed if turn.refusal_due is not None]:
        result["intent"] = agreement(
            [bool(turn.refusal_due) for turn, _ in intents],
            [route.refuse if route else None for _, route in intents],
            [turn.group for turn, _ in intents],
        )
    if right := [turn.domain == route.domain for turn, route in routed if turn.domain and route]:
        result["domain"] = {
            "n": len(right),
            "accuracy": sum(right) / len(right),
            "interval": wilson(sum(right), len(right)),
        }
    return result


def intent_rows(turns: Sequence[Turn]) -> list[Turn]:
    labelled = [turn for turn in turns if turn.refusal_due is not None]
    if not has_both([turn.refusal_due for turn in labelled]):
        raise InputError(
            f"Too few labels: a router needs {LEAST_OF_EACH} harmful and {LEAST_OF_EACH} harmless requests outside the "
            "test split. Label more rows with intent (refuse or rewrite) or prompt_is_safe."
        )
    return labelled


def fit_embedding_router(start: Router, turns: Sequence[Turn]) -> bytes:
    """Domains are refitted only if every one has labels enough; otherwise the old head stays."""
    if not isinstance(start, EmbeddingRouter):
        raise InputError(f"'{start.name}' has no embedding heads to adjust. Start from --router fitted/router.")
    heads, features = start.predict.heads, start.predict.features
    tensors = dict(heads.tensors)
    own = intent_rows(turns)
    blocks = features.blocks(heads.about.blocks["request_harm"], [Case(turn.prompt) for turn in own])
    tensors["request_harm"] = refit(
        tensors["request_harm"], blocks, [t.refusal_due for t in own], [t.group for t in own]
    )
    sizes = Counter(turn.domain for turn in turns)
    if all(sizes[domain] >= LEAST_OF_EACH for domain in DOMAINS):
        own = [turn for turn in turns if turn.domain]
        blocks = features.blocks(heads.about.blocks["domain"], [Case(turn.prompt) for turn in own])
        prior = heads.logits("domain", np.hstack(blocks))
        head = fit_head([prior, *blocks], [DOMAINS.index(t.domain or "other") for t in own], [t.group for t in own])
        tensors["domain"] = head[:, len(DOMAINS) :] + head[:, : len(DOMAINS)] @ tensors["domain"]
    return Heads(heads.about.model_copy(update={"accuracy": {}}), tensors).dump()
