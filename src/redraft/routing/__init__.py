"""Routers: `fitted/NAME_OR_FILE` holds embedding heads or a probe, and any model name is asked by rubric."""

from collections.abc import Mapping

from redraft.routing.base import Router

__all__ = ["Router", "load_router"]


def load_router(
    name: str, concurrency: int = 16, weights: bytes | None = None, rubrics: Mapping[str, str] | None = None
) -> Router:
    from redraft.judges.heads import Heads, is_fitted, read_weights

    if weights or is_fitted(name):
        from redraft.routing.embeddings import EmbeddingRouter
        from redraft.routing.probe import ProbeRouter

        weights = weights or read_weights(name)
        heads = Heads.parse(name, weights, "router", "probe")
        return (ProbeRouter if heads.about.kind == "probe" else EmbeddingRouter)(name, weights, heads)
    from redraft.judges.rubric import load_rubrics
    from redraft.models import load_model
    from redraft.routing.llm import LlmRouter

    return LlmRouter(load_model(name, concurrency), rubrics or load_rubrics("route"))
