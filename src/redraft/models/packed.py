"""Linear layers whose weights are laid out for the processor once, instead of on every call."""

import torch
from torch import Tensor, nn

# oneDNN compiles and keeps a kernel for each number of rows, so only a few numbers are used.
_ROW_STEP = 8


class PackedLinear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), 32)
        self.bias = linear.bias

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.reshape(-1, inputs.shape[-1])
        count = len(rows)
        if count > _ROW_STEP and (short := -count % (_ROW_STEP if count < 128 else 4 * _ROW_STEP)):
            rows = nn.functional.pad(rows, (0, 0, 0, short))
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(rows, self.packed, self.bias, "none", [], "")
        return outputs[:count].view(*inputs.shape[:-1], -1)


def pack_linears(module: nn.Module) -> None:
    for name, child in list(module.named_children()):
        if type(child) is nn.Linear:
            setattr(module, name, PackedLinear(child))
        else:
            pack_linears(child)
