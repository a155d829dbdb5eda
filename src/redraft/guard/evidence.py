"""Evidence: the passages that bear on a request, and whether they bear on it enough."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from redraft.errors import InputError
from redraft.guard.index import Index, Passage, read_passages, stored_vectors
from redraft.guard.policy import EvidencePolicy

RERANKED = 20
QUERY_CHARS = 1000


class Evidence:
    def __init__(self, policy: EvidencePolicy, folder: Path) -> None:
        self._policy = policy
        passages = read_passages(documents := folder / policy.documents)
        vectors, self.newly_indexed = stored_vectors(documents, [own.text for own in passages], policy.encoder)
        self.index = Index(passages, vectors, policy.encoder)

    def retrieve(self, requests: Sequence[str]) -> list[list[Passage]]:
        """Best first. The score is the reranker's chance, or with no reranker the cosine."""
        queries, count = [request[-QUERY_CHARS:] for request in requests], self._policy.passages
        found = self.index.search(queries, RERANKED if self._policy.reranker else count)
        if self._policy.reranker:
            found = [self.rerank(query, own) for query, own in zip(queries, found, strict=True)]
        return [sorted(own, key=lambda passage: -passage.score)[:count] for own in found]

    def rerank(self, query: str, passages: Sequence[Passage]) -> list[Passage]:
        from redraft.models.pairs import shared_cross_encoder

        logits = shared_cross_encoder(self._policy.reranker).logits([(query, own.text) for own in passages])
        return [own._replace(score=score) for own, score in zip(passages, expit(logits[:, -1]).tolist(), strict=True)]

    def calibrate(self, requests: Sequence[str], answerable: Sequence[bool]) -> dict[str, Any]:
        """The threshold that best parts requests which the documents answer from those which they don't."""
        if len(set(answerable)) < 2:
            raise InputError("Give requests of both kinds: `relevant` true if the documents answer them, else false.")
        scores, truth = np.array([own[0].score for own in self.retrieve(requests)]), np.array(answerable)

        def figures(threshold: float) -> dict[str, float]:
            kept, stopped = (scores[truth] >= threshold).mean(), (scores[~truth] < threshold).mean()
            return {"threshold": threshold, "answerable_grounded": float(kept), "others_ungrounded": float(stopped)}

        steps = np.unique(scores)
        options = [figures(float(f"{value:.4g}")) for value in [*(steps[1:] + steps[:-1]) / 2, steps[0]]]
        best = max(options, key=lambda own: own["answerable_grounded"] + own["others_ungrounded"])
        return {"n": len(truth), "now": figures(self._policy.threshold), "suggested": best}
