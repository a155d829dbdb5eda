"""A request as the body of an OpenAI-style call. Evaluation and every export send this."""

from typing import Any

from redraft.models.base import Request

# Marks our own calls, so that a gateway or guardrail in their way checks them but never rewrites them in turn.
INTERNAL_HEADER = "x-redraft-internal"
# Rewrites copy much of their input, so vLLM is told to guess from the prompt.
SPECULATION = {"method": "ngram", "num_speculative_tokens": 5, "prompt_lookup_min": 2, "prompt_lookup_max": 5}
VLLM_FIELDS = ("continue_final_message", "add_generation_prompt", "chat_template_kwargs")


def chat_body(model: str, request: Request) -> dict[str, Any]:
    body: dict[str, Any] = {
        "model": model,
        "messages": request.chat(),
        "max_tokens": request.max_new_tokens,
        "temperature": request.temperature,
    }
    if request.prefilled:
        body |= {"continue_final_message": True, "add_generation_prompt": False}
    if request.schema:
        shape = {"name": "answer", "schema": request.schema, "strict": True}
        body["response_format"] = {"type": "json_schema", "json_schema": shape}
    if request.template:
        body["chat_template_kwargs"] = request.template
    if request.temperature:
        body["seed"] = request.seed
    if request.weigh:
        body |= {"logprobs": True, "top_logprobs": 20}
    return body
