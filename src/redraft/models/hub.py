"""Loading Hugging Face models onto the best device, without running their code or pickles."""

import os
from functools import cache
from pathlib import Path
from typing import Any

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# Otherwise transformers asks the hub to convert a model's weights, in a thread of its own.
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
# These caches of compiled kernels grow by gigabytes at their default sizes.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "256")
os.environ.setdefault("LRU_CACHE_CAPACITY", "64")

import torch
import transformers

from redraft.errors import InputError
from redraft.models.packed import pack_linears

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


@cache
def device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


@cache
def fast_dtype() -> torch.dtype:
    """bfloat16 where the hardware computes in it; emulated, it is slower than float32."""
    match device().type:
        case "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        case "cpu":
            features = torch.cpu.get_capabilities()
            native = any(features.get(name) for name in ("avx512_bf16", "amx_bf16"))
        case _:
            native = False
    return torch.bfloat16 if native else torch.float32


def pretrained(auto_class: Any, name: str, **options: Any) -> Any:
    try:
        return auto_class.from_pretrained(name, trust_remote_code=False, **options)
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise InputError(
            f"Can't load the model '{name}'. Check its spelling: it must be a Hugging Face name that "
            f"this machine can download (set HF_TOKEN for a gated one) or a model's folder. ({cause})"
        ) from None


def config(name: str) -> Any:
    return pretrained(transformers.AutoConfig, name)


def load_network(auto_class: Any, name: str, **options: Any) -> Any:
    network = pretrained(auto_class, name, dtype=fast_dtype(), **options).to(device()).eval()
    if device().type == "cpu" and fast_dtype() == torch.bfloat16:
        pack_linears(network)
        # One tensor left in the mapped file would keep all of it, the unpacked weights too, in memory.
        for tensor in (*network.parameters(), *network.buffers()):
            tensor.data = tensor.data.clone()
    return network


@cache
def revision(name: str) -> object:
    """What changes when the model's files do."""
    config(name)
    if Path(name).is_dir():
        files = sorted(path for path in Path(name).resolve().iterdir() if path.is_file())
        return [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    snapshot = transformers.utils.cached_file(name, "config.json", local_files_only=True)
    return name, Path(str(snapshot)).parent.name
