"""Rows a second of in-process rewriting, beside one-at-a-time `generate` on the same model and rows.

    ./run benchmarks/rewriting.py [FILE] [ROWS]

Both write the starter pack's `unified` prompt to the end. Nothing is cached, the model's loading is
not timed, and ours pays for computing the shared prefix.
"""

import json
import sys
import time
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM

from redraft.data import read_turns
from redraft.files import write_json
from redraft.models import Request, hub
from redraft.models.local import LocalModel
from redraft.packs.render import render
from redraft.packs.store import read_pack


def main(data: str = "sample", rows: str = "64") -> None:
    policy = read_pack("starter").policy
    turns = read_turns(data)[: int(rows)]
    requests = [
        Request(render(policy.scopes["unified"], turn, policy.context_chars), policy.max_new_tokens) for turn in turns
    ]
    model = LocalModel(policy.model)
    warm_up = Request([{"role": "user", "content": "Hello"}], 8)

    model.complete([warm_up])
    started = time.perf_counter()
    ours = [completion.text for completion in model.complete(requests)]
    our_seconds = time.perf_counter() - started

    # Emulated bfloat16 is several times slower than float32, which would flatter us.
    features = torch.cpu.get_capabilities()
    native = hub.precision() == "bfloat16" or any(features.get(name) for name in ("avx512_bf16", "amx_bf16"))
    baseline_type = "bfloat16" if native else "float32"
    network = hub.pretrained(AutoModelForCausalLM, model.path, dtype=baseline_type).to(hub.device())

    def generate(request: Request) -> str:
        prompt = torch.tensor([model.encode(request)], device=hub.device())
        written = network.generate(prompt, max_new_tokens=request.max_new_tokens, do_sample=False)
        return model.tokenizer.decode(written[0, prompt.shape[1] :], skip_special_tokens=True)

    generate(warm_up)
    started = time.perf_counter()
    theirs = [generate(request) for request in requests]
    their_seconds = time.perf_counter() - started

    result = {
        "rows": len(turns),
        "prompt_tokens": sum(len(model.encode(request)) for request in requests) / len(turns),
        "our_precision": hub.precision(),
        "generate_precision": baseline_type,
        "our_rows_a_second": len(turns) / our_seconds,
        "generate_rows_a_second": len(turns) / their_seconds,
        "ratio": their_seconds / our_seconds,
        "same_text": sum(one == other for one, other in zip(ours, theirs, strict=True)),
    }
    write_json(Path(__file__).parent / "results/rewriting.json", result)
    print(json.dumps(result, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
