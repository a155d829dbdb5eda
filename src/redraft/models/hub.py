"""Loading Hugging Face models onto the best device, without running their code or pickles."""

import os
from functools import cache
from typing import Any, Literal

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# Otherwise transformers asks the hub to convert a model's weights, in a thread of its own.
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")

import torch
import transformers

from redraft.models import int8
from redraft.models.files import unloadable

type Precision = Literal["int8", "bfloat16", "float32"]

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


@cache
def device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


@cache
def precision() -> Precision:
    """The fastest that this machine computes in. Emulated, the narrow types are slower than float32."""
    if device().type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
        return "bfloat16"
    return "int8" if device().type == "cpu" and int8.supported() else "float32"


def pretrained(auto_class: Any, name: str, **options: Any) -> Any:
    try:
        return auto_class.from_pretrained(name, trust_remote_code=False, **options)
    except (OSError, ValueError) as error:
        raise unloadable(name, error) from None


def config(name: str) -> Any:
    return pretrained(transformers.AutoConfig, name)


def load_network(auto_class: Any, name: str, exact: bool = False, **options: Any) -> Any:
    wanted = "float32" if exact else precision()
    if wanted != "int8":
        return pretrained(auto_class, name, dtype=wanted, **options).to(device()).eval()
    network = pretrained(auto_class, name, dtype="auto", **options).eval().requires_grad_(False)
    int8.quantize(network)
    # The table of words is now the largest part, and is only looked up, so it is stored in half the bits.
    table = network.get_input_embeddings().weight
    readers = [module for module in network.modules() if getattr(module, "weight", None) is table]
    readers = readers if all(type(module) is torch.nn.Embedding for module in readers) else []
    for module in readers:
        module.register_forward_hook(lambda module, inputs, vectors: vectors.float())
    # One tensor left in the mapped file would keep all of it, the replaced weights too, in memory.
    for tensor in (*network.parameters(), *network.buffers()):
        kind = torch.float16 if readers and tensor is table else torch.float32
        tensor.data = tensor.data.to(kind if tensor.is_floating_point() else tensor.dtype, copy=True)
    return network
