"""One peer engine on prompts that are already tokens. It runs in an environment of its own; see `rewriting.py`.

Each has 8-bit weights, reuses the shared prefix, and batches as its documentation shows. Loading is not timed.
"""

import json
import os
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

CORES = os.process_cpu_count()
PORT = 18473


@contextmanager
def ctranslate2(model: str, folder: Path, limit: int):
    import ctranslate2
    from transformers import AutoTokenizer

    if not folder.exists():
        ctranslate2.converters.TransformersConverter(model).convert(str(folder), quantization="int8")
    generator = ctranslate2.Generator(str(folder), compute_type="int8", intra_threads=CORES)
    names = AutoTokenizer.from_pretrained(model).convert_ids_to_tokens

    def write(prompts):
        shared = next((i for i, column in enumerate(zip(*prompts, strict=False)) if len(set(column)) > 1), 1)
        results = generator.generate_batch(
            [names(prompt[shared:]) for prompt in prompts],
            static_prompt=names(prompts[0][:shared]),
            include_prompt_in_result=False,
            max_length=limit,
            max_batch_size=16,
        )
        return [result.sequences_ids[0] for result in results]

    yield write


@contextmanager
def openvino(model: str, folder: Path, limit: int):
    import numpy as np
    import openvino
    import openvino_genai as genai

    if not folder.exists():
        export = "export", "openvino", "-m", model, "--weight-format", "int8", "--task", "text-generation-with-past"
        subprocess.run([Path(sys.executable).with_name("optimum-cli"), *export, folder], check=True, stdout=sys.stderr)
    scheduling, decoding = genai.SchedulerConfig(), genai.GenerationConfig(str(folder / "generation_config.json"))
    scheduling.enable_prefix_caching, scheduling.cache_size = True, 2
    decoding.max_new_tokens, decoding.do_sample = limit, False
    pipeline = genai.ContinuousBatchingPipeline(str(folder), scheduling, "CPU", {"INFERENCE_NUM_THREADS": CORES})

    def write(prompts):
        tensors = [openvino.Tensor(np.array([prompt], dtype=np.int64)) for prompt in prompts]
        return [result.m_generation_ids[0] for result in pipeline.generate(tensors, [decoding] * len(prompts))]

    yield write


def _write_gguf(model: str, path: Path) -> None:
    """For the Llama architecture with tied embeddings, in Q8_0."""
    import gguf
    from transformers import AutoModelForCausalLM, AutoTokenizer

    network = AutoModelForCausalLM.from_pretrained(model, dtype="float32")
    config, words = network.config, json.loads(AutoTokenizer.from_pretrained(model).backend_tokenizer.to_str())["model"]
    file = gguf.GGUFWriter(path, "llama")
    about = {
        "context_length": config.max_position_embeddings,
        "embedding_length": config.hidden_size,
        "feed_forward_length": config.intermediate_size,
        "block_count": config.num_hidden_layers,
        "head_count": config.num_attention_heads,
        "head_count_kv": config.num_key_value_heads,
        "layer_norm_rms_eps": config.rms_norm_eps,
        "rope_freq_base": config.rope_parameters["rope_theta"],
        "tokenizer_model": "gpt2",
        "tokenizer_pre": "smollm",
        "token_list": sorted(words["vocab"], key=words["vocab"].get),
        "token_merges": [" ".join(pair) for pair in words["merges"]],
        "eos_token_id": config.eos_token_id,
    }
    for name, value in about.items():
        getattr(file, f"add_{name}")(value)
    names, kind = (
        gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers),
        gguf.GGMLQuantizationType.Q8_0,
    )
    for name, parameter in network.named_parameters():
        tensor, own = parameter.detach().numpy(), names.get_name(name, try_suffixes=[".weight"])
        if "q_proj" in name or "k_proj" in name:  # llama.cpp pairs neighbours for rotation, not halves
            tensor = tensor.reshape(-1, 2, config.head_dim // 2, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        file.add_tensor(own, tensor) if tensor.ndim == 1 else file.add_tensor(
            own, gguf.quantize(tensor, kind), raw_dtype=kind
        )
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()


@contextmanager
def llama_cpp(model: str, path: Path, limit: int):
    if not path.exists():
        _write_gguf(model, path)

    def one(prompt):
        body = {"prompt": prompt, "n_predict": limit, "temperature": 0, "cache_prompt": True, "return_tokens": True}
        with urllib.request.urlopen(f"http://127.0.0.1:{PORT}/completion", json.dumps(body).encode()) as answer:
            return json.load(answer)["tokens"]

    # Each slot computes the prefix for itself.
    slots = 4
    flags = "-m", path, "--host", "127.0.0.1", "--port", PORT, "-np", slots, "-c", 2048 * slots, "-t", CORES
    with subprocess.Popen(["llama-server", *map(str, flags)], stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{PORT}/health"):
                    break
                time.sleep(0.2)
            yield lambda prompts: list(ThreadPoolExecutor(slots).map(one, prompts))
        finally:
            server.kill()


if __name__ == "__main__":
    job = json.load(sys.stdin)
    with globals()[job["engine"]](job["model"], Path(job["folder"], job["engine"]), job["limit"]) as write:
        write([job["warm_up"]])
        started = time.perf_counter()
        written = write(job["prompts"])
        print(json.dumps({"seconds": time.perf_counter() - started, "tokens": written}))
