"""Finding a file of fitted weights by its name."""

from pathlib import Path

from redraft.errors import InputError
from redraft.settings import in_workspace

SHIPPED = Path(__file__).parents[1] / "weights"


def is_fitted(name: str) -> bool:
    return name.startswith("fitted/") or name.endswith(".safetensors")


def read_weights(name: str) -> bytes:
    wanted = name.removeprefix("fitted/")
    shipped = {path.stem: path for path in SHIPPED.glob("*.safetensors")}
    path = shipped.get(wanted, in_workspace(wanted))
    if not path.is_file():
        choices = ", ".join(f"fitted/{stem}" for stem in sorted(shipped))
        raise InputError(f"No fitted weights at '{wanted}'. Give a file made by `fit`, or one of {choices}.")
    return path.read_bytes()
