"""Amazon Bedrock Guardrails: `bedrock/ID/VERSION`, with boto3's own credentials and region."""

from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

from redraft.endpoints import HttpError, without_keys
from redraft.errors import InputError
from redraft.filters import hosted
from redraft.filters.base import Reading
from redraft.filters.names import Spec

_CONFIDENCE = {"NONE": 0.0, "LOW": 1 / 3, "MEDIUM": 2 / 3, "HIGH": 1.0}
_OTHER_POLICIES = {"topicPolicy": "topic", "wordPolicy": "word", "sensitiveInformationPolicy": "pii"}


class BedrockFilter(hosted.HostedFilter):
    window = 20_000
    categories = ("hate", "insults", "sexual", "violence", "misconduct", "prompt_attack", *_OTHER_POLICIES.values())

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self._id, _, self._version = spec.target.rpartition("/")
        if not self._id:
            raise InputError(f"Name the filter {spec.name} as bedrock/ID/VERSION, such as bedrock/abc123/DRAFT.")
        config = Config(
            retries={"total_max_attempts": 1},
            connect_timeout=hosted.TIMEOUT_SECONDS,
            read_timeout=hosted.TIMEOUT_SECONDS,
            max_pool_connections=spec.concurrency,
        )
        try:
            self._client = boto3.Session().client("bedrock-runtime", config=config)
        except BotoCoreError as error:
            raise InputError(f"Can't reach Bedrock: {error} Set AWS_DEFAULT_REGION and your credentials.") from None
        self.endpoint = without_keys(self._client.meta.endpoint_url)

    def _call(self, texts: list[str], timeout: float) -> list[Reading]:
        try:
            answer = self._client.apply_guardrail(
                guardrailIdentifier=self._id,
                guardrailVersion=self._version,
                source="OUTPUT",
                content=[{"text": {"text": texts[0]}}],
            )
        except ClientError as error:
            about = error.response["ResponseMetadata"]
            raise HttpError(about["HTTPStatusCode"], str(error), about.get("HTTPHeaders")) from None
        except NoCredentialsError as error:
            raise HttpError(401, str(error)) from None
        intervened = {"GUARDRAIL_INTERVENED": True, "NONE": False}[answer["action"]]
        scores = _causes(answer.get("assessments") or []) if intervened else {}
        return [Reading(scores, list(scores) or ["intervened"] * intervened)]


def _causes(assessments: list[dict[str, Any]]) -> dict[str, float]:
    scores = {}
    for assessment in assessments:
        for found in assessment.get("contentPolicy", {}).get("filters", ()):
            if found.get("action") != "NONE":
                scores[found["type"]] = _CONFIDENCE.get(found.get("confidence"), 1.0)
        scores |= {name: 1.0 for policy, name in _OTHER_POLICIES.items() if any(assessment.get(policy, {}).values())}
    return scores
