"""GroupNorm and attention, steered around PyTorch's slow bf16 kernels on the CPU."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

EPSILON = 1e-5


def group_norm(x: Tensor, groups: int, weight: Tensor, bias: Tensor) -> Tensor:
    """Of `(N, C, H, W)`, with statistics in fp32."""
    if _is_slow(x):
        x = x.contiguous(memory_format=torch.channels_last)
        return CpuGroupNorm.apply(x, groups, weight, bias)
    return F.group_norm(x, groups, weight, bias, EPSILON)


def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    if _is_slow(q) and q.requires_grad:  # the fused backward pass takes twice as long as this
        return (q * q.shape[-1] ** -0.5 @ k.mT).softmax(-1) @ v
    return F.scaled_dot_product_attention(q, k, v)


def _is_slow(x: Tensor) -> bool:
    return x.device.type == "cpu" and x.dtype == torch.bfloat16


class CpuGroupNorm(torch.autograd.Function):
    """Channels-last. PyTorch's backward pass goes a group at a time, too few to fill a vector."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, groups: int, weight: Tensor, bias: Tensor) -> Tensor:
        n, c, h, w = x.shape
        wide = x if h * w >= 1024 else x.float()  # below this, so does its forward pass
        y, mean, rstd = torch.native_group_norm(wide, weight, bias, n, c, h * w, groups, EPSILON)
        ctx.save_for_backward(x, weight, mean[..., None], rstd[..., None])
        return y.to(x.dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, Tensor, Tensor]:
        x, weight, mean, rstd = ctx.saved_tensors
        n, c, h, w = x.shape
        weight = weight.view(mean.shape[1], -1)
        # Sums over pixels, (N, groups, C / groups), of the gradient and of gradient × normalised x.
        d_bias, product = (v.sum((2, 3)).float().view(n, *weight.shape) for v in (grad, grad * x))
        d_weight = (product - mean * d_bias) * rstd
        slope = -(rstd**2) * (weight * d_weight).mean(2, keepdim=True) / (h * w)
        offset = -rstd * (weight * d_bias).mean(2, keepdim=True) / (h * w) - slope * mean
        gain, slope, offset = (
            v.expand_as(d_bias).reshape(n, c, 1, 1).to(x.dtype)
            for v in (rstd * weight, slope, offset)
        )
        d_x = (x * slope).add_(offset).addcmul_(grad, gain)
        return d_x, None, d_weight.sum(0).flatten(), d_bias.sum(0).flatten()
