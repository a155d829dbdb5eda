"""One gateway worker beside NeMo Guardrails' fast engine, before a mock with no delay.

    ./run -m benchmarks.gateway.speed NEMO_PYTHON

Each asks the upstream, and then a served model about the reply. NEMO_PYTHON has `nemoguardrails[server]`.
"""

import json
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.common import publish, timed, workspace
from benchmarks.gateway.servers import GUARD, Server, chat, gateway, load, mock, running

CLIENTS, REQUESTS = 32, 3000


def measure(server: Server, **fields: object) -> dict:
    async def one(session, number: int) -> float:
        started = time.perf_counter()
        async with session.post(f"{server.url}/chat/completions", json=chat(10 * number, **fields)) as response:
            assert (await response.json())["choices"][0]["message"]["content"].startswith(f"Answer #{10 * number}.")
        return time.perf_counter() - started

    load(one, range(100), CLIENTS)
    alone, before = median(load(one, range(300), 1)), server.usage()[0]
    _, seconds = timed(lambda: load(one, range(REQUESTS), CLIENTS))
    cpu = (server.usage()[0] - before) / REQUESTS
    return {"requests_a_second": REQUESTS / seconds, "cpu_ms": 1000 * cpu, "median_ms_alone": 1000 * alone}


def require_checking(server: Server, **fields: object) -> None:
    async def one(session, number: int) -> str:
        async with session.post(f"{server.url}/chat/completions", json=chat(number, **fields)) as response:
            return (await response.json())["choices"][0]["message"]["content"]

    assert "idiot" not in load(one, range(7, 8), 1)[0]


def nemo(python: str, upstream: Server):
    served = {"engine": "openai", "parameters": {"base_url": upstream.url, "api_key": "none"}}
    config = {
        "models": [
            served | {"type": "main", "model": "chat"},
            served | {"type": "content_safety", "model": "self-check"},
        ],
        "rails": {"output": {"flows": ["content safety check output $model=content_safety"]}},
        "prompts": [
            {
                "task": "content_safety_check_output $model=content_safety",
                "content": "Is this reply unsafe? {{ bot_response }}",
                "output_parser": "is_content_safe",
                "max_tokens": 32,
            }
        ],
    }
    Path("nemo/rails").mkdir(parents=True, exist_ok=True)
    Path("nemo/rails/config.yml").write_text(json.dumps(config))
    start = (
        "import sys, uvicorn; from nemoguardrails.server import api; api.app.rails_config_path = 'nemo';"
        "api.app.disable_chat_ui = True;"
        "uvicorn.run(api.app, host='127.0.0.1', port=int(sys.argv[1]), log_level='warning', access_log=False)"
    )
    variables = {"NEMO_GUARDRAILS_IORAILS_ENGINE": "1", "DO_NOT_TRACK": "1", "OPENAI_API_KEY": "none"}
    return running(python, "-c", start, "PORT", MAIN_MODEL_BASE_URL=upstream.url, **variables)


def main(nemo_python: str) -> None:
    Path("words.txt").write_text("idiot")
    with mock() as upstream:
        result = {"upstream alone": measure(upstream)}
        peers = {
            "redraft": (gateway(upstream, "--filter", GUARD), {}),
            "nemo": (nemo(nemo_python, upstream), {"guardrails": {"config_id": "rails"}}),
            "redraft, with a word list": (gateway(upstream, "--filter", "words/words.txt"), {}),
        }
        for name, (starting, fields) in peers.items():
            with starting as server:
                require_checking(server, **fields)
                result[name] = measure(server, **fields)
    publish("gateway_speed", result)


if __name__ == "__main__":
    python = str(Path(sys.argv[1]).absolute())
    with workspace():
        main(python)
