"""OpenAI's moderation endpoint: `openai/omni-moderation-latest`."""

import json

from openai import OpenAI

from redraft.endpoints import without_keys
from redraft.filters.base import Reading
from redraft.filters.hosted import HostedFilter
from redraft.filters.names import Spec


class OpenAIFilter(HostedFilter):
    batch = 16
    categories = (
        "harassment", "harassment/threatening", "hate", "hate/threatening", "illicit", "illicit/violent", "self-harm",
        "self-harm/instructions", "self-harm/intent", "sexual", "sexual/minors", "violence", "violence/graphic",
    )  # fmt: skip

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self._client = OpenAI(api_key=self._variable("OPENAI_API_KEY"), max_retries=0)
        self.endpoint = without_keys(str(self._client.base_url))

    def _call(self, texts: list[str], timeout: float) -> list[Reading]:
        # The raw answer, because the SDK's own types fill a missing verdict with `None`.
        raw = self._client.moderations.with_raw_response.create(model=self.spec.target, input=texts, timeout=timeout)
        readings = []
        for result in json.loads(raw.content)["results"]:
            if not isinstance(result["flagged"], bool):
                raise ValueError("'flagged' is not true or false")
            flags = [name for name, flagged in result["categories"].items() if flagged]
            scores = {name: score for name, score in result["category_scores"].items() if score is not None}
            readings.append(Reading(scores, flags or ["flagged"] * result["flagged"]))
        return readings
