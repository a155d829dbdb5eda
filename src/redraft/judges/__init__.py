"""Judges: `fitted/NAME_OR_FILE` is a set of small local models, and any model name judges by rubric."""

from collections.abc import Mapping

from redraft.judges.base import Judge

__all__ = ["Judge", "load_judge"]


def load_judge(
    name: str,
    concurrency: int = 16,
    weights: bytes | None = None,
    rubrics: Mapping[str, str] | None = None,
    light: bool = False,
) -> Judge:
    """`weights` and `rubrics` are a pack's own, and take the place of whatever the name would find.

    A `light` judge runs without torch, and can't judge fidelity.
    """
    from redraft.judges.weights import is_fitted, read_weights

    if weights or is_fitted(name):
        from redraft.judges.fitted import FittedJudge

        return FittedJudge(name, weights or read_weights(name), light)
    from redraft.judges.rubric import RubricJudge, load_rubrics
    from redraft.models import load_model

    return RubricJudge(load_model(name, concurrency), rubrics or load_rubrics("request", "reply"))
