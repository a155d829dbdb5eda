"""A Hugging Face model's files, found without loading torch."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from redraft.errors import InputError

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def unloadable(name: str, error: Exception) -> InputError:
    return InputError(
        f"Can't load the model '{name}'. Check its spelling: it must be a Hugging Face name that this machine can "
        f"download (set HF_TOKEN for a gated one) or a model's folder. ({str(error).strip().splitlines()[0]})"
    )


@cache
def model_file(name: str, file: str) -> Path:
    if Path(name).is_dir():
        return Path(name, file)
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, file))
    except Exception as error:  # the hub's errors and the network's share no base
        raise unloadable(name, error) from None


def revision(name: str) -> Sequence[Any]:
    """What changes when the model's files do."""
    if Path(name).is_dir():
        files = sorted(path for path in Path(name).resolve().iterdir() if path.is_file())
        return [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    return name, model_file(name, "config.json").parent.name
