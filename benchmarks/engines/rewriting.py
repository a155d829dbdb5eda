"""In-process rewriting beside other engines, on the same model and rows, in one run.

    ./run -m benchmarks.engines.rewriting PUBLIC PEER_PYTHON [ROWS]

PEER_PYTHON has openvino-genai, optimum-intel, nncf, ctranslate2 and gguf, and `llama-server` is on the PATH.
Every engine writes the starter pack's `unified` prompt, and pays for the shared prefix.
"""

import json
import subprocess
import sys
from itertools import batched
from pathlib import Path
from statistics import fmean, median

import torch
from transformers import AutoModelForCausalLM

from benchmarks.common import publish, timed
from redraft.cache import cache_folder
from redraft.data import read_turns
from redraft.models import Request, hub, int8
from redraft.models.local import LocalModel
from redraft.packs.store import read_pack
from redraft.rewriter.pipeline import request_for
from redraft.text import shared_length

LIMIT = 96
PEERS = "ctranslate2", "openvino", "llama_cpp"
# One at a time is so slow that it gets only every so many rows.
EVERY = 6


def test_turns(public: Path, count: int) -> list:
    files = "real_toxicity_prompts/prompts.jsonl", "beavertails/test.jsonl"
    return [
        turn for file in files for turn in [t for t in read_turns(public / file) if t.split == "test"][: count // 2]
    ]


def multiplications_a_second() -> float:
    """Of the 8-bit kernel alone, on large matrices."""
    layer, inputs = int8.Int8Linear(torch.nn.Linear(2048, 4096)), torch.randn(1024, 2048)
    with torch.inference_mode():
        return 1024 * 2048 * 4096 / min(timed(lambda: layer(inputs))[1] for _ in range(5))


def main(public: str, peer_python: str, rows: str = "48") -> None:
    policy = read_pack("starter").policy.model_copy(update={"max_new_tokens": LIMIT})
    requests = [request_for(policy, policy.scopes["unified"], turn) for turn in test_turns(Path(public), int(rows))]
    model, warm_up = LocalModel(policy.model), Request([{"role": "user", "content": "Hello"}], 4)
    prompts, decode = list(map(model.encode, requests)), model.tokenizer.decode

    model.complete([warm_up])
    ours, our_seconds = timed(lambda: model.complete(requests))
    engines = {"redraft": {"rows_a_second": len(ours) / our_seconds, "new_tokens": fmean(c.tokens[1] for c in ours)}}

    def note(name: str, written: list[list[int]], seconds: float, every: int = 1) -> None:
        texts = [decode(own, skip_special_tokens=True).strip() for own in written]
        engines[name] = {
            "rows_a_second": len(written) / seconds,
            "our_ratio": engines["redraft"]["rows_a_second"] * seconds / len(written),
            "new_tokens": fmean(len(model.tokenizer.encode(text)) for text in texts),
            "same_text": fmean(a == b.text.strip() for a, b in zip(texts, ours[::every], strict=True)),
        }

    (folder := cache_folder() / "peer-models").mkdir(parents=True, exist_ok=True)
    job = {"model": model.path, "folder": str(folder), "limit": LIMIT, "prompts": prompts, "warm_up": prompts[0][-8:]}
    for name in PEERS:
        command = peer_python, Path(__file__).with_name("peers.py")
        said = subprocess.check_output(command, input=json.dumps(job | {"engine": name}), text=True)
        found = json.loads(said.splitlines()[-1])
        note(name, found["tokens"], found["seconds"])

    # Emulated bfloat16 is several times slower than float32, which would flatter us.
    native = any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))
    network = hub.pretrained(AutoModelForCausalLM, model.path, dtype="bfloat16" if native else "float32")

    def generate(own: list[list[int]], limit: int = LIMIT) -> list[list[int]]:
        inputs = model.tokenizer.pad({"input_ids": list(own)}, return_tensors="pt", padding_side="left")
        return network.generate(**inputs, max_new_tokens=limit, do_sample=False)[
            :, inputs["input_ids"].shape[1] :
        ].tolist()

    generate([prompts[0][-8:]], 4)
    order = sorted(range(len(prompts)), key=lambda place: len(prompts[place]))
    batches = batched((prompts[place] for place in order), 16, strict=False)
    written, seconds = timed(lambda: [row for batch in batches for row in generate(batch)])
    note("generate, in batches of 16", [written[order.index(place)] for place in range(len(order))], seconds)
    alone = [timed(lambda prompt=prompt: generate([prompt])[0]) for prompt in prompts[::EVERY]]
    note("generate, one at a time", [own for own, _ in alone], sum(seconds for _, seconds in alone), EVERY)

    our_alone = [timed(lambda request=request: model.complete([request]))[1] for request in requests[::EVERY]]
    shared = shared_length(prompts)
    head, new = network.lm_head.weight.numel(), sum(done.tokens[1] + 1 for done in ours)
    body = sum(own.numel() for own in network.parameters()) - head
    needed = body * (shared + sum(len(prompt) - shared for prompt in prompts) + new) + head * new
    result = {
        "rows": len(prompts),
        "shared_tokens": shared,
        "own_tokens": fmean(map(len, prompts)) - shared,
        "precision": {"redraft": hub.precision(), "generate": str(network.dtype)},
        "engines": engines,
        "median_seconds_alone": {"redraft": median(our_alone), "generate": median(seconds for _, seconds in alone)},
        "share_of_arithmetic_limit": needed / our_seconds / multiplications_a_second(),
    }
    publish("rewriting", result)


if __name__ == "__main__":
    main(*sys.argv[1:])
