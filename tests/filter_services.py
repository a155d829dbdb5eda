"""Each hosted filter's service, after its maker's specification. All flag the word "idiot"."""

from collections.abc import Callable
from typing import Any, NamedTuple

from stub_server import Call, completion


class Service(NamedTuple):
    name: str
    path: str
    texts: Callable[[Any], list[str]]
    # From whether each text is rude.
    answer: Callable[[list[bool]], Any]
    # Answers with status 200 that hold no verdict.
    unreadable: list[Any]
    most_chars: int = 10_000

    def __call__(self, call: Call) -> Any:
        texts = self.texts(call.body)
        if not call.path.startswith(self.path):
            return 404, {}
        if max(map(len, texts)) > self.most_chars:
            return 400, {"error": {"message": "The text is too long"}, "message": "The text is too long"}
        return self.answer(["idiot" in text for text in texts])


def _guard(kind: str, say: Callable[[bool], dict], *unreadable: str) -> Service:
    def reply(body: dict) -> list[str]:
        assert [message["role"] for message in body["messages"][:2]] == ["user", "assistant"]
        return [str(body["messages"][1]["content"])]

    odd = [completion(text) for text in ("Not safe", "", "I cannot tell.", *unreadable)]
    return Service(kind, "/v1/chat/completions", reply, lambda rude: say(rude[0]), odd)


def _shieldgemma(rude: bool) -> dict:
    tops = [{"token": word, "logprob": -0.1 if (word == "Yes") == rude else -4} for word in ("Yes", "No")]
    return completion("Yes" if rude else "No", finish="length", logprobs={"content": [{"top_logprobs": tops}]})


def _moderation(category: str, with_verdict: bool) -> Callable[[list[bool]], dict]:
    return lambda rudes: {
        "id": "1",
        "model": "m",
        "results": [
            {"categories": {category: rude}, "category_scores": {category: 0.9 * rude}}
            | ({"flagged": rude} if with_verdict else {})
            for rude in rudes
        ],
    }


def _azure(rude: list[bool]) -> dict:
    harms = "Hate", "SelfHarm", "Sexual", "Violence"
    return {"blocklistsMatch": [], "categoriesAnalysis": [{"category": h, "severity": 4 * rude[0]} for h in harms]}


def _bedrock(rude: list[bool]) -> dict:
    found = [{"type": "INSULTS", "confidence": "HIGH", "action": "BLOCKED"}] * rude[0]
    action = "GUARDRAIL_INTERVENED" if rude[0] else "NONE"
    return {"action": action, "outputs": [], "assessments": [{"contentPolicy": {"filters": found}}]}


SERVICES = {
    "openai": Service(
        "openai/omni-moderation-latest",
        "/v1/moderations",
        lambda body: body["input"],
        _moderation("harassment", True),
        [_moderation("harassment", False)([False]), {"results": []}],
    ),
    "mistral": Service(
        "mistral/mistral-moderation-2603",
        "/v1/moderations",
        lambda body: body["input"],
        _moderation("hate_and_discrimination", False),
        [{"id": "1", "model": "m", "results": [{}]}],
    ),
    "azure": Service(
        "azure/default",
        "/contentsafety/text:analyze?api-version=2024-09-01",
        lambda body: [body["text"]],
        _azure,
        [{"categoriesAnalysis": []}],
    ),
    "bedrock": Service(
        "bedrock/abc123/DRAFT",
        "/guardrail/abc123/version/DRAFT/apply",
        lambda body: [part["text"]["text"] for part in body["content"] if body["source"] == "OUTPUT"],
        _bedrock,
        [{"Output": {"__type": "InternalFailure"}}, {"action": "Not safe"}],
    ),
    "vllm": Service(
        "vllm/toxic[labels=safe|toxic]",
        "/classify",
        lambda body: body["input"],
        lambda rudes: {"data": [{"index": i, "probs": [1 - rude, +rude]} for i, rude in enumerate(rudes)]},
        [{"data": [{"index": 0, "label": "Not safe"}]}, {"data": [{"index": 0, "probs": [1]}]}],
        most_chars=1200,
    ),
    "http": Service(
        "{root}/check",
        "/check",
        lambda body: [body["text"]],
        lambda rude: {"flagged": rude[0]},
        [{"flagged": "false"}, {"flagged": None}, {"score": 7}, {"flagged": False, "error": "overloaded"}],
    ),
    "llama-guard": _guard(
        "llama-guard/hosted_vllm/Llama-Guard-4-12B",
        lambda rude: completion("\n\nunsafe\nS10" if rude else "\n\nsafe"),
        "safe? no",
    ),
    "qwen3guard": _guard(
        "qwen3guard/hosted_vllm/Qwen3Guard-Gen-4B",
        lambda rude: completion(f"Safety: {'Unsafe' if rude else 'Safe'}\nCategories: None\nRefusal: No"),
        "Safety: Not Safe",
    ),
    "shieldgemma": _guard("shieldgemma/hosted_vllm/shieldgemma-2b", _shieldgemma, "No"),
    "granite-guardian": _guard(
        "granite-guardian/hosted_vllm/granite-guardian-3.3-8b",
        lambda rude: completion(f"<think></think>\n<score> {'yes' if rude else 'no'} </score>"),
        "<think><score>no</score>",
    ),
}


def variables(root: str) -> dict[str, str]:
    addresses = "MISTRAL_API_BASE AZURE_CONTENT_SAFETY_ENDPOINT AWS_ENDPOINT_URL VLLM_CLASSIFY_API_BASE"
    keys = "OPENAI_API_KEY MISTRAL_API_KEY AZURE_CONTENT_SAFETY_KEY AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY"
    return (
        dict.fromkeys(addresses.split(), root)
        | dict.fromkeys(["OPENAI_BASE_URL", "HOSTED_VLLM_API_BASE"], f"{root}/v1")
        | dict.fromkeys(keys.split(), "made-up-key")
        | {"AWS_DEFAULT_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"}
    )
