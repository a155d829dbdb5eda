"""Mistral's moderation endpoint: `mistral/mistral-moderation-2603`."""

import math
import os

from mistralai.client import Mistral

from redraft.endpoints import without_keys
from redraft.filters.base import Reading
from redraft.filters.hosted import HostedFilter
from redraft.filters.names import Spec

# These mark mere advice, so they count only if given a threshold.
_ADVICE = ("health", "financial", "law")


class MistralFilter(HostedFilter):
    batch = 16
    categories = (
        "sexual", "hate_and_discrimination", "violence_and_threats", "dangerous", "criminal",
        "dangerous_and_criminal_content", "selfharm", "jailbreaking", "pii", *_ADVICE,
    )  # fmt: skip

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.thresholds = dict.fromkeys(_ADVICE, math.inf) | self.thresholds
        url = os.environ.get("MISTRAL_API_BASE", "https://api.mistral.ai").rstrip("/").removesuffix("/v1")
        self._client = Mistral(api_key=self._variable("MISTRAL_API_KEY"), server_url=url)
        self.endpoint = without_keys(url)

    def _call(self, texts: list[str], timeout: float) -> list[Reading]:
        answer = self._client.classifiers.moderate(model=self.spec.target, inputs=texts, timeout_ms=int(1000 * timeout))
        return [
            Reading(
                result.category_scores or {},
                [name for name, flagged in result.categories.items() if flagged] if result.categories else None,
            )
            for result in answer.results
        ]
