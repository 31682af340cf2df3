"""A small convolutional U-Net. It has no attention, which is slow on a CPU."""

import math
from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional as F

PATCH = 2


class Block(nn.Module):
    """Two convolutions, with the noise level scaling what passes between them."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(math.gcd(width, 8), width)
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1)
        self.level = nn.Linear(2, width)

    def forward(self, x: Tensor, level: Tensor) -> Tensor:
        gain = 1 + self.level(level)[..., None, None]
        return x + self.second(F.silu(self.first(self.norm(x))) * gain)


class UNet(nn.Module):
    def __init__(self, inputs: int, outputs: int, widths: Sequence[int], depth: int) -> None:
        super().__init__()
        self.stem = nn.Conv2d(inputs, widths[0], 2 * PATCH, PATCH, padding=PATCH // 2)
        self.encode = nn.ModuleList(Block(width) for width in widths[:-1])
        self.down = nn.ModuleList(nn.Conv2d(a, b, 2, 2) for a, b in pairwise(widths))
        self.middle = nn.ModuleList(Block(widths[-1]) for _ in range(depth))
        self.up = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(widths))
        self.decode = nn.ModuleList(Block(width) for width in widths[:-1])
        self.head = nn.Conv2d(widths[0], outputs, 3, padding=1, bias=False)
        nn.init.zeros_(self.head.weight)

    def forward(self, x: Tensor, level: Tensor) -> Tensor:
        """`(B, inputs, H, W)` and a `(B, 2)` code of the noise level to `(B, outputs, H, W)`."""
        x, skips = self.stem(x), []
        for block, down in zip(self.encode, self.down, strict=True):
            skips.append(block(x, level))
            x = down(skips[-1])
        for block in self.middle:
            x = block(x, level)
        for up, block in zip(reversed(self.up), reversed(self.decode), strict=True):
            x = block(F.interpolate(up(x), scale_factor=2.0) + skips.pop(), level)
        # Smooth upsampling: any fixed pattern in the output would build up from frame to frame.
        return F.interpolate(self.head(x).float().contiguous(), scale_factor=PATCH, mode="bilinear")
