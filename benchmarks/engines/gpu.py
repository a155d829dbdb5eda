"""The in-process paths on a GPU: decoding beside `generate`, and a small real classifier and encoder beside float32.

    ./run -m benchmarks.engines.gpu [CLASSIFIER]

The decoder is Qwen3-4B's architecture with random weights, so that no download is needed. Random weights fall into
loops, which would flatter us, so stopping on a loop and guessing ahead are both off.
"""

import json
import random
import sys
import time
from unittest.mock import patch

import torch
import transformers

from redraft.filters import Spec
from redraft.filters.classifier import ClassifierFilter
from redraft.filters.probes import PROBES
from redraft.models import hub
from redraft.models.attention import IMPLEMENTATION
from redraft.models.decoding import Decoder
from redraft.models.local import batches_of
from redraft.models.rows import Row
from redraft.models.torch_encoder import TorchEncoder

QWEN3_4B = {"hidden_size": 2560, "intermediate_size": 9728, "num_hidden_layers": 36, "num_attention_heads": 32}
QWEN3_4B |= {"num_key_value_heads": 8, "head_dim": 128, "vocab_size": 151936, "tie_word_embeddings": True}
SHARED, NEW, ROWS = 500, 48, 256


def seconds(work) -> float:
    torch.accelerator.synchronize()
    started = time.perf_counter()
    work()
    torch.accelerator.synchronize()
    return time.perf_counter() - started


def decoding(dtype: str, rows: int, **sizes: int) -> dict:
    torch.manual_seed(0)
    with hub.device():
        config = transformers.AutoConfig.for_model("qwen3", **QWEN3_4B | sizes)
        network = transformers.AutoModelForCausalLM.from_config(config, dtype=getattr(torch, dtype)).eval()
    rng = random.Random(0)
    prefix = rng.choices(range(1, 1000), k=SHARED)
    prompts, theirs, ours = [prefix + rng.choices(range(1, 1000), k=rng.randint(20, 120)) for _ in range(rows)], [], []

    def generate(own: list[list[int]]) -> None:
        width = max(map(len, own))
        padded = torch.tensor([[0] * (width - len(prompt)) + prompt for prompt in own], device=hub.device())
        written = network.generate(
            padded, attention_mask=padded > 0, max_new_tokens=NEW, do_sample=False, pad_token_id=0
        )
        theirs[:] = written[:, width:].tolist()

    def decode(own: list[list[int]]) -> None:
        ours[:] = [Row(prompt, NEW) for prompt in own]
        Decoder(network, ()).run(batches_of(ours))

    speeds = {}
    for name, engine in (("generate", generate), ("redraft", decode)):
        for label, own in (("one at a time", prompts[:1]), ("all at once", prompts)):
            speeds[f"{name}, {label}"] = len(own) / min(seconds(lambda e=engine, o=own: e(o)) for _ in range(2))
        network.set_attn_implementation(IMPLEMENTATION)
    return {
        "rows_a_second": speeds,
        "same": sum(row.written == own for row, own in zip(ours, theirs, strict=True)) / rows,
    }


def small_models(name: str) -> dict:
    texts = [f"{n}. " + " ".join(PROBES[: 1 + n % len(PROBES)]) for n in range(2000)]
    classifier = ClassifierFilter(Spec(name, "local", name))
    quick, exact = (torch.tensor(classifier._classify(texts, exact)) for exact in (False, True))
    vectors = TorchEncoder(name).encode(texts)
    with patch.object(hub, "precision", lambda: "float32"):
        cosines = (vectors * TorchEncoder(name).encode(texts)).sum(-1)
    return {
        "classifier_rows_a_second": len(texts) / seconds(lambda: classifier._classify(texts, False)),
        "largest_score_gap": float((quick - exact).abs().max()),
        "least_cosine": float(cosines.min()),
    }


if __name__ == "__main__":
    with patch.object(Row, "_looping", lambda _: False), patch.object(Row, "guess", lambda *_: []):
        result = {
            "device": torch.cuda.get_device_name(),
            "versions": [sys.version.split()[0], torch.__version__, transformers.__version__],
            "bfloat16": decoding("bfloat16", ROWS),
            "same_in_float32_with_4_layers": decoding("float32", 32, num_hidden_layers=4)["same"],
        }
    print(
        json.dumps(
            result | small_models(sys.argv[1] if sys.argv[1:] else "cross-encoder/ms-marco-MiniLM-L6-v2"), indent=2
        )
    )
