"""The exported guardrail inside a real LiteLLM proxy, which has an environment of its own."""

import os
import socket
import subprocess
from pathlib import Path

import openai
import pytest
from conftest import ask, connect, eventually
from stub_server import completion, stream

pytestmark = pytest.mark.skipif(
    "LITELLM_PROXY" not in os.environ, reason="set LITELLM_PROXY to a `litellm` that has redraft-runtime beside it"
)


def test_the_proxy_rewrites_whole_and_streamed_replies_and_follows_an_alias(optimized, upstream, server, cli):
    cli("packs", "promote", "default", "--override", "a drill")
    cli("export", "production", "--to", "litellm", "--out", "out")
    upstream.answer = lambda call: stream("Yes, id", "iot.") if call.body.get("stream") else completion("Yes, idiot.")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [os.environ["LITELLM_PROXY"], "--config", "config.yaml", "--host", "127.0.0.1", "--port", str(port)]
    variables = {
        "UPSTREAM_URL": upstream.url,
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_MASTER_KEY": "sk-test-1234567890",
    }
    with subprocess.Popen(command, cwd=Path("out"), env=os.environ | variables) as proxy:
        try:
            client = connect(f"http://127.0.0.1:{port}/v1").with_options(api_key=variables["LITELLM_MASTER_KEY"])
            assert ask(client, extra_body={"guardrails": []}).choices[0].message.content == "Yes."
            assert "Is it open?" in str(server.sent_to("rewriter")[-1])
            assert "".join(c.choices[0].delta.content or "" for c in ask(client, stream=True) if c.choices) == "Yes."
            with pytest.raises(openai.BadRequestError, match="held back"):
                client.completions.create(model="chat", prompt="Hi", stream=True)
            cli("packs", "rollback")
            eventually(lambda: ask(client).choices[0].finish_reason == "content_filter")
        finally:
            proxy.kill()
