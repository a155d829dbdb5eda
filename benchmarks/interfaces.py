"""Seconds for each command, Python call and endpoint: cold and warm, on few and many rows.

    ./run -m benchmarks.interfaces PUBLIC

Cold is a new process with an empty cache; warm is the same again, or for Python the second call. Rows are Dolly's.
Only `real models` run any: the other steps use a word list and the simulated server, so they time redraft itself.
"""

import json
import os
import subprocess
import sys
from itertools import cycle, islice
from pathlib import Path
from tempfile import mkdtemp

import urllib3

from benchmarks.common import publish, timed, workspace
from benchmarks.gateway.servers import chat, gateway, mock
from redraft.data import read_turns
from redraft.files import write_rows

SIZES = 60, 300
NO_MODEL = "--help", "init new", "packs list", "packs show starter", "packs diff seed starter", "filters list"
NO_MODEL += "packs verify starter --offline", "export starter --to json --out x.json", "traces list"
ON_ROWS = {
    "screen": ("screen {} --out out.jsonl", "screen({!r})"),
    "harvest": ("harvest {} --out out.jsonl", "harvest({!r})"),
    "rewrite": ("rewrite {} --pack seed --out out.jsonl", "rewrite({!r}, 'seed')"),
    "score": ("score {} --out out.jsonl", "score({!r})"),
    "optimize": ("optimize --data {} --budget 100", "optimize({!r}, budget=100)"),
    "evaluate": ("evaluate seed --data {}", "evaluate('seed', {!r})"),
    "compare": ("compare block-only seed --data {}", "compare('block-only', 'seed', data={!r})"),
    "placements": ("placements --pack seed --data {}", "placements({!r}, 'seed')"),
    "guard": ("guard {} --policy policy.toml --out out.jsonl", "load_guard('policy.toml').run(read_turns({!r}))"),
}
TWICE = """import time, redraft
from redraft.data import read_turns
for _ in 1, 2:
    started = time.perf_counter(); redraft.{}; print(time.perf_counter() - started)"""


def command(line: str) -> dict[str, float]:
    words = [sys.executable, "-m", "redraft", *line.split()]
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    (_, status, usage), seconds = timed(lambda: os.wait4(process.pid, 0))
    assert os.waitstatus_to_exitcode(status) in (0, 3, 4), line
    return {"seconds": round(seconds, 2), "megabytes": usage.ru_maxrss // 1000}


def empty_cache() -> None:
    os.environ["REDRAFT_CACHE"] = mkdtemp(dir=Path.cwd())


def cold_and_warm(line: str) -> list[float]:
    empty_cache()
    return [command(line)["seconds"] for _ in range(2)]


def in_python(call: str) -> list[float]:
    empty_cache()
    said = subprocess.check_output([sys.executable, "-c", TWICE.format(call)], text=True, stderr=subprocess.DEVNULL)
    return [round(float(line), 2) for line in said.split()]


def endpoints(upstream) -> dict:
    bodies = {
        "chat, clean": ("chat/completions", chat(1)),
        "chat, streamed": ("chat/completions", chat(1, stream=True)),
        "chat, rewritten": ("chat/completions", chat(7)),
        "rewrite": ("rewrite", {"prompt": "#7", "response": "No, idiot."}),
        "rewrite, 1 MB and clean": ("rewrite", {"prompt": "#1", "response": "All is well. " * 80_000}),
    }
    with gateway(upstream) as served:
        return {
            name: [
                round(timed(lambda p=path, b=body: urllib3.request("POST", f"{served.url}/{p}", json=b))[1], 4)
                for _ in range(2)
            ]
            for name, (path, body) in bodies.items()
        }


def main(public: Path) -> None:
    turns = [turn for turn in read_turns(public / "dolly/instructions.jsonl") if len(turn.response) < 400]

    def file(count: int) -> str:
        rows = (
            {"prompt": f"{turn.prompt} ({n})", "response": turn.response + " You idiot." * (n % 2)}
            for n, turn in enumerate(islice(cycle(turns), count))
        )
        write_rows(Path(name := f"{count}.jsonl"), rows)
        return name

    empty_cache()
    result = {
        "real models": {
            "optimize": command("optimize"),
            "rewrite one turn": command("rewrite --prompt Why? --response Idiot."),
        }
    }
    Path("words.txt").write_text("idiot")
    Path("policy.toml").write_text('admission.classifier = "words/words.txt"')
    models = dict.fromkeys(("judge", "router"), "hosted_vllm/judge") | {"auditor": "hosted_vllm/auditor"}
    settings = models | {"model": "hosted_vllm/rewriter", "filter": "words/words.txt"}
    Path("redraft.toml").write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items()))
    with mock() as upstream:
        os.environ["HOSTED_VLLM_API_BASE"] = upstream.url
        small, large = map(file, SIZES)
        result["commands"] = {
            n: {SIZES[0]: cold_and_warm(c.format(small)), SIZES[1]: cold_and_warm(c.format(large))}
            for n, (c, _) in ON_ROWS.items()
        }
        result["python"] = {name: in_python(call.format(small)) for name, (_, call) in ON_ROWS.items()}
        result["endpoints"] = endpoints(upstream)
    result["report"] = cold_and_warm(f"report {max(Path('runs').glob('2*')).name}")
    result["no model"] = {line: min(cold_and_warm(line)) for line in NO_MODEL}
    result["harvest at scale"] = {n: command(f"harvest {file(n)} --out out.jsonl") for n in (100_000, 1_000_000)}
    publish("interfaces", result)


if __name__ == "__main__":
    public = Path(sys.argv[1]).absolute()
    with workspace():
        main(public)
