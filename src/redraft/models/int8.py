"""Linear layers in 8-bit integers, for x86 processors.

Each token has a scale of its own, so its result does not depend on what else is in the batch.
Inputs and weights are both rotated first: that leaves their product alone, and spreads out the few
huge activations that would otherwise use up the whole range.
"""

import warnings

import torch
from torch import Tensor, nn

BLOCK = 64
# Inputs keep to 7 bits, because processors without VNNI add pairs of products in 16.
INPUT_STEPS = 63
WEIGHT_STEPS = 127


def supported() -> bool:
    return torch.backends.quantized.engine in ("x86", "fbgemm") and bool(torch.cpu.get_capabilities().get("avx2"))


def _hadamard() -> Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < BLOCK:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return matrix / float(BLOCK**0.5)


_ROTATION = _hadamard()


def _rotated(rows: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """The rotated rows, and for each the size of one step."""
    rotated = (rows.reshape(-1, BLOCK) @ _ROTATION).view(rows.shape)
    return rotated, rotated.abs().amax(-1, keepdim=True).clamp_(min=1e-12).div_(steps)


class _Inputs:
    """Sibling layers, such as query, key and value, read one tensor. It is prepared once for all."""

    def __init__(self) -> None:
        self._last: tuple[Tensor, Tensor, Tensor] | None = None

    def in_steps(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        last = self._last
        if last is None or last[0] is not inputs:
            rotated, step = _rotated(inputs, INPUT_STEPS)
            last = self._last = inputs, rotated.div_(step), step
        return last[1:]


class Int8Linear(nn.Module):
    # Some networks look here to learn which type to cast their inputs to.
    weight = None

    def __init__(self, linear: nn.Linear, inputs: _Inputs | None = None) -> None:
        super().__init__()
        rotated, step = _rotated(linear.weight.detach().float(), WEIGHT_STEPS)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            # Deprecated, but on AVX2 its successor is two to four times slower on small batches.
            whole = torch.quantize_per_channel(
                rotated, step[:, 0], torch.zeros(len(step), dtype=torch.long), 0, torch.qint8
            )
        self._packed = torch.ops.quantized.linear_prepack(whole, None)
        self._inputs = inputs or _Inputs()
        self.bias = linear.bias

    def forward(self, inputs: Tensor) -> Tensor:
        steps, step = self._inputs.in_steps(inputs)
        product: Tensor = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32(
            steps, 1.0, INPUT_STEPS + 1, self._packed
        )
        return product.mul_(step) if self.bias is None else torch.addcmul(self.bias, product, step, out=product)


def quantize(network: nn.Module) -> None:
    """In place. Small layers, such as a classifier's last, stay as they are."""
    inputs = _Inputs()
    for parent in list(network.modules()):
        for name, child in list(parent.named_children()):
            if type(child) is nn.Linear and child.in_features % BLOCK == 0 and child.out_features >= BLOCK:
                setattr(parent, name, Int8Linear(child, inputs))
