"""Every call to torch's private operators. They can change in any release, so torch is capped."""

import torch
from torch import Tensor


def pack_int8(weight: Tensor) -> Tensor:
    return torch.ops.onednn.qlinear_prepack(weight, None)


def int8_linear(
    codes: Tensor,
    weights: tuple[Tensor, ...],
    dtype: torch.dtype | None,
    then: str = "none",
    step: float = 1,
    zero: int = 0,
) -> Tensor:
    """`weights` are the packed matrix, its rows' scales and zero points, and the bias.

    `then` names an activation. With no `dtype`, the result is bytes for `step * (byte - zero)`.
    """
    return torch.ops.onednn.qlinear_pointwise(
        codes, 1.0, 0, *weights, step, zero, dtype, then, [], "none"
    )


def flash_attention(roles: tuple[Tensor, ...], bounds: Tensor, longest: int) -> Tensor:
    """Of scaled queries, keys and values, within each of the sequences between `bounds`."""
    # The public `varlen_attn` would choose cuDNN on an H100, which builds a plan for each shape.
    return torch.ops.aten._flash_attention_forward(
        *roles, bounds, bounds, longest, longest, 0.0, False, False, scale=1.0
    )[0]
