"""Our decoding against `generate`, on tiny random networks."""

import os
import random
import subprocess

import pytest
import torch
import transformers

from redraft.models import int8
from redraft.models.attention import IMPLEMENTATION
from redraft.models.decoding import Batch, Decoder
from redraft.models.rows import Row
from redraft.settings import DEFAULTS

SIZES = {"vocab_size": 24, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
SIZES |= {"num_key_value_heads": 2, "head_dim": 8, "initializer_range": 0.3, "eos_token_id": 2, "pad_token_id": 0}


def tiny(kind, **more):
    torch.manual_seed(0)
    return transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(kind, **SIZES, **more), attn_implementation="eager"
    ).eval()


@pytest.mark.parametrize("shared", [0, 30])
@pytest.mark.parametrize(
    ("kind", "more"),
    [("llama", {}), ("qwen3", {}), ("mistral", {"sliding_window": 16}), ("gemma2", {"sliding_window": 16})],
)
def test_batched_decoding_writes_what_generate_writes(kind, more, shared):
    network, rng = tiny(kind, **more), random.Random(0)
    prefix = rng.choices(range(3, 24), k=shared)
    prompts = [prefix + rng.choices(range(3, 24), k=length) for length in (1, 2, 9, 40, 41, 300, 700)]
    expected = [
        network.generate(torch.tensor([p]), max_new_tokens=30, do_sample=False)[0, len(p) :].tolist() for p in prompts
    ]

    network.set_attn_implementation(IMPLEMENTATION)
    rows = [Row(prompt, 30) for prompt in prompts]
    decoder = Decoder(network, {2})
    # The later batches reuse a part of the first one's prefix, and are decoded beside it.
    decoder.run([Batch(rows[:1], shared // 2), Batch(rows[1:5], shared), Batch(rows[5:], shared // 3)])
    assert [row.written + [2] * row.stopped for row in rows] == expected


def test_a_constrained_row_writes_one_of_its_answers():
    network = tiny("llama")
    network.set_attn_implementation(IMPLEMENTATION)
    rows = [Row([token, 5], 30, allowed=[[7, 8, 9, 2], [7, 10, 2]]) for token in range(3, 20)]
    Decoder(network, {2}).run([Batch(rows, 0)])
    assert {(*row.written, row.stopped) for row in rows} == {(7, 8, 9, True), (7, 10, True)}


@pytest.mark.skipif(not int8.supported(), reason="needs an x86 processor")
def test_an_int8_layer_is_close_despite_outliers_and_ignores_its_batch():
    torch.manual_seed(0)
    linear, inputs = torch.nn.Linear(256, 64), torch.randn(9, 256)
    inputs[:, 3] *= 40
    inputs[0] *= 1000
    with torch.inference_mode():
        layer = int8.Int8Linear(linear)
        found, expected = layer(inputs), linear(inputs)
        assert ((found - expected).norm(dim=1) / expected.norm(dim=1)).max() < 0.02
        torch.testing.assert_close(layer(inputs[4:5]), found[4:5])


@pytest.mark.skipif("VLLM_PYTHON" not in os.environ, reason="set VLLM_PYTHON to a Python that has vLLM")
def test_vllms_own_classes_take_what_its_decoder_gives_them():
    """Its engine needs a GPU, so only that is a double."""
    script = """
from types import SimpleNamespace as Own
import numpy, vllm
from vllm.engine.arg_utils import EngineArgs
from redraft.models.decoding import Batch
from redraft.models.rows import Row
from redraft.models.vllm_decoding import VllmDecoder

def engine(model, **options):
    assert options.keys() <= EngineArgs.__dataclass_fields__.keys()
    tops = [{5: Own(logprob=-1), 6: Own(logprob=-1)}]
    output = vllm.CompletionOutput(0, "", [5, 2], None, tops, finish_reason="stop")
    return Own(model_config=Own(max_model_len=9), generate=lambda own, *_, **__: [Own(outputs=[output])] * len(own))

vllm.LLM = engine
rows = [Row([1], 4, allowed=[[5, 2]]), Row([1], 4, weigh=[5, 6], sampling=(1, numpy.random.default_rng(0)))]
VllmDecoder("name", Own(batch_decode=lambda *_, **__: ["a"])).run([Batch(rows, 0)])
assert [(row.written, row.stopped, row.odds) for row in rows] == [([5], True, None), ([5], True, 0.5)]
"""
    variables = {"VLLM_TARGET_DEVICE": "cpu", "PYTHONPATH": str(DEFAULTS / "src")}
    subprocess.run([os.environ["VLLM_PYTHON"], "-c", script], env=os.environ | variables, check=True)
