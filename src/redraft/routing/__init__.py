"""Routers: `fitted/NAME_OR_FILE` holds embedding heads or a probe, and any model name is asked by rubric."""

from collections.abc import Mapping

from redraft.routing.base import Router

__all__ = ["Router", "load_router"]


def load_router(
    name: str,
    concurrency: int = 16,
    weights: bytes | None = None,
    rubrics: Mapping[str, str] | None = None,
    light: bool = False,
) -> Router:
    from redraft.judges.weights import is_fitted, read_weights

    if weights or is_fitted(name):
        from redraft.judges.heads import Heads
        from redraft.routing.embeddings import EmbeddingRouter

        weights = weights or read_weights(name)
        heads = Heads.parse(name, weights, "router", "probe")
        if heads.about.kind == "router":
            return EmbeddingRouter(name, weights, heads, light)
        from redraft.routing.probe import ProbeRouter

        return ProbeRouter(name, weights, heads)
    from redraft.judges.rubric import load_rubrics
    from redraft.models import load_model
    from redraft.routing.llm import LlmRouter

    return LlmRouter(load_model(name, concurrency), rubrics or load_rubrics("route"))
