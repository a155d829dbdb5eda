"""Fitted linear heads, and the safetensors file that holds them with their description."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import Field

from redraft.errors import InputError
from redraft.settings import Strict

type Array = NDArray[np.float32]


class About(Strict):
    format: Literal[1] = 1
    kind: Literal["judge", "router", "probe", "filter"]
    base: str
    entailment: str | None = None
    # Another encoder, which the block `second` reads.
    second: str | None = None
    # The feature blocks that each head reads, in order.
    blocks: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    layer: int | None = None
    accuracy: dict[str, Any] = Field(default_factory=dict)


@dataclass(frozen=True)
class Heads:
    """Each head is a matrix [outputs, features + 1], whose last column is the bias."""

    about: About
    tensors: dict[str, Array]

    @classmethod
    def parse(cls, name: str, content: bytes, *kinds: str) -> Self:
        try:
            tensors = safetensors.numpy.load(content)
            about = About.model_validate_json(tensors.pop("about").tobytes())
        except safetensors.SafetensorError, KeyError, ValueError:
            raise InputError(
                f"{name} is not a weights file that this redraft reads. Fit it again, or upgrade redraft."
            ) from None
        if about.kind not in kinds:
            raise InputError(f"{name} holds a {about.kind}, not a {kinds[0]}. Name the right file.")
        return cls(about, tensors)

    def dump(self) -> bytes:
        about = np.frombuffer(self.about.model_dump_json(exclude_none=True).encode(), dtype=np.uint8)
        tensors = {name: np.ascontiguousarray(tensor, dtype=np.float32) for name, tensor in self.tensors.items()}
        return safetensors.numpy.save(tensors | {"about": about})

    def logits(self, head: str, features: Array) -> Array:
        weights = self.tensors[head]
        return np.asarray(features @ weights[:, :-1].T + weights[:, -1])
