"""An OpenAI-compatible gateway, and a LiteLLM guardrail, that show only checked text."""
