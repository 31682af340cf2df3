"""I3D (Carreira and Zisserman 2017) arranged for fast inference.

Batch norm is folded into the convolutions, activations are channels-last, and the precision is
the device's fastest. The weights are read out of a TorchScript I3D.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# Each stage is a max pool (kernel, stride), then this many Mixed blocks.
STAGES = (((1, 3, 3), (1, 2, 2), 2), ((3, 3, 3), (2, 2, 2), 5), ((2, 2, 2), (2, 2, 2), 2))
STEPS_PER_SLICE = 8


def _margins(size: int, kernel: int, stride: int) -> tuple[int, int]:
    """TensorFlow's SAME padding, in front and behind."""
    total = max((-(-size // stride) - 1) * stride + kernel - size, 0)
    return total // 2, total - total // 2


def _pool(x: Tensor, kernel: tuple[int, ...], stride: tuple[int, ...]) -> Tensor:
    """A max pool with SAME padding, one axis at a time: a few times faster than torch's own."""
    dtype = x.dtype
    # Nothing is negative after ReLU, so the bits order as integers, which compare faster.
    x = x.view(torch.int16 if dtype == torch.bfloat16 else torch.int32)
    for axis, width, step in zip((2, 3, 4), kernel, stride, strict=True):
        if width > 1:
            source = x.movedim(axis, 0)
            pooled = source[::step].clone()
            front = _margins(len(source), width, step)[0]
            for offset in {*range(-front, width - front)} - {0}:
                taps = source[offset::step] if offset > 0 else source[step + offset :: step]
                out = pooled[offset < 0 :][: len(taps)]
                torch.maximum(out, taps[: len(out)], out=out)
            x = pooled.movedim(0, axis)
    return x.view(dtype)


class Unit(nn.Module):
    """A TorchScript convolution and the batch norm after it as one layer, then ReLU."""

    def __init__(self, convolution: nn.Module, norm: nn.Module) -> None:
        super().__init__()
        weight = convolution.state_dict()["weight"]
        # The norm is an affine map, so its values at 0 and 1 give it whatever its settings.
        probe = torch.arange(2.0).view(2, 1, 1, 1, 1).repeat(1, len(weight), 1, 1, 1)
        at_zero, at_one = norm(probe).flatten(1)
        self.weight = nn.Parameter(weight * (at_one - at_zero).view(-1, 1, 1, 1, 1))
        self.bias = nn.Parameter(at_zero)

    def cast(self, dtype: torch.dtype, gains: Tensor) -> Tensor:
        """Change precision, given the gain of each input channel, and return each output's.

        Rounding the biases to bf16 would shift FVD by most of a percent. So each channel is
        scaled, slightly, until its bias is exact, and the next layer scales it back.
        """
        bias = self.bias.to(dtype)
        own = (bias / self.bias).nan_to_num(1.0)
        weight = self.weight * own.view(-1, 1, 1, 1, 1) / gains.view(-1, 1, 1, 1)
        self.weight.data = weight.to(dtype, memory_format=torch.channels_last_3d)
        self.bias.data = bias
        return own

    def forward(self, x: Tensor, stride: int = 1) -> Tensor:
        padding = self.weight.shape[2] // 2 if stride == 1 else 0
        return F.conv3d(x, self.weight, self.bias, stride, padding).relu_()


class Mixed(nn.Module):
    def __init__(self, units: Iterator[Unit]) -> None:
        super().__init__()
        self.point = next(units)
        self.wide = nn.Sequential(*islice(units, 2))
        self.narrow = nn.Sequential(*islice(units, 2))
        self.pooled = next(units)

    def cast(self, dtype: torch.dtype, gains: Tensor) -> Tensor:
        branches = ([self.point], self.wide, self.narrow, [self.pooled])
        return torch.cat([_cast_in_turn(branch, dtype, gains) for branch in branches])

    def forward(self, x: Tensor) -> Tensor:
        pooled = _pool(x, (3, 3, 3), (1, 1, 1))
        return torch.cat([self.point(x), self.wide(x), self.narrow(x), self.pooled(pooled)], 1)


def _cast_in_turn(layers: Iterable[Any], dtype: torch.dtype, gains: Tensor) -> Tensor:
    for layer in layers:
        gains = layer.cast(dtype, gains)
    return gains


class Inception(nn.Module):
    """Raises `ValueError` unless `script` has I3D's layers, which it takes by order, not name."""

    def __init__(self, script: nn.Module, dtype: torch.dtype) -> None:
        super().__init__()
        layers = [(getattr(layer, "original_name", ""), layer) for layer in script.modules()]
        *convolutions, head = (layer for kind, layer in layers if kind == "Conv3d")
        norms = [layer for kind, layer in layers if kind == "BatchNorm3d"]
        if len(norms) != 3 + 6 * sum(blocks for *_, blocks in STAGES):
            raise ValueError("These are not I3D's layers.")
        units = (Unit(*pair) for pair in zip(convolutions, norms, strict=True))
        self.first, self.second, self.third = islice(units, 3)
        self.stages = nn.ModuleList(
            nn.Sequential(*(Mixed(units) for _ in range(blocks))) for *_, blocks in STAGES
        )
        mixed = (layer for layer in self.stages.modules() if isinstance(layer, Mixed))
        gains = _cast_in_turn([self.first, self.second, self.third, *mixed], dtype, torch.ones(3))
        self.head_weight = nn.Parameter(head.state_dict()["weight"].flatten(1) / gains)
        self.head_bias = nn.Parameter(head.state_dict()["bias"])

    def forward(self, video: Tensor) -> Tensor:
        """`(B, 3, T, 224, 224)` in [-1, 1] to float32 logits `(B, 400)`."""
        x = video.to(self.first.weight.dtype, memory_format=torch.channels_last_3d)
        x = F.pad(x, [margin for size in x.shape[:1:-1] for margin in _margins(size, 7, 2)])
        # The first layer's output is the largest, so it is made and pooled a slice at a time.
        span = 2 * STEPS_PER_SLICE
        slices = (x[:, :, at : at + span + 5] for at in range(0, x.shape[2] - 6, span))
        x = torch.cat([_pool(self.first(part, 2), (1, 3, 3), (1, 2, 2)) for part in slices], 2)
        x = self.third(self.second(x))
        for (kernel, stride, _), blocks in zip(STAGES, self.stages, strict=True):
            x = blocks(_pool(x, kernel, stride))
        steps = x.float().mean((3, 4))
        # The head is linear, so the average over time can come before it.
        pooled = (steps[..., 1:] + steps[..., :-1]).mean(2) / 2
        return F.linear(pooled, self.head_weight, self.head_bias)
