"""FDM's U-Net: convolutions within each frame, and attention across frames at the coarse levels.

Before the first attention layer and after the last, frames are independent. There they pass a few
at a time, which keeps them in a CPU's cache, and frames whose output is not wanted are dropped.
"""

import copy
from functools import partial
from typing import Self

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from drivegen.models.paper.config import MULTIPLIERS, PaperConfig
from drivegen.models.paper.layers import (
    Attention,
    Block,
    Context,
    Downsample,
    Norm,
    ResBlock,
    Upsample,
    conv,
    zeroed,
)

CACHED = 2**21  # features of the top level that a CPU works on at once


class UNet(nn.Module):
    def __init__(self, config: PaperConfig) -> None:
        super().__init__()
        self.channels = width = config.channels
        time = 4 * width
        res = partial(ResBlock, groups=config.groups, time=time, dropout=config.dropout)
        attention = partial(Attention, groups=config.groups, heads=config.heads, time=time)
        levels = list(enumerate(self.channels * factor for factor in MULTIPLIERS[config.size]))

        def block(inputs: int, outputs: int, level: int) -> Block:
            attends = config.size >> level in config.attention_sizes
            return Block([res(inputs, outputs), *([attention(outputs)] if attends else [])])

        self.time_embed = nn.Sequential(nn.Linear(width, time), nn.SiLU(), nn.Linear(time, time))
        down, skips = [Block([conv(4, width)])], [width]
        for level, outputs in levels:
            if level:
                down.append(Block([Downsample(width)]))
                skips.append(width)
            for _ in range(config.res_blocks):
                down.append(block(width, outputs, level))
                skips.append(width := outputs)
        self.input_blocks = nn.ModuleList(down)
        self.middle_block = Block([res(width, width), attention(width), res(width, width)])
        up = []
        for level, outputs in reversed(levels):
            for _ in range(config.res_blocks + 1):
                up.append(block(width + skips.pop(), outputs, level))
                width = outputs
            if level:
                up[-1].append(Upsample(width))
        self.output_blocks = nn.ModuleList(up)
        self.out = nn.Sequential(Norm(config.groups, width), nn.SiLU(), zeroed(conv(width, 3)))

        [layer for layer in self.modules() if isinstance(layer, Attention)][-1].last = True
        # How many blocks come before the first attention layer, and after the last.
        self.stem = next((n for n, b in enumerate(down) if b.attends), len(down))
        self.head = next((n for n, b in enumerate(reversed(up)) if b.attends), len(up))

    def forward(
        self,
        frames: Tensor,
        is_given: Tensor,
        indices: Tensor,
        timesteps: Tensor,
        *,
        is_padding: Tensor | None = None,
        wanted: int | None = None,
        checkpointing: bool = False,
        cached: int | None = CACHED,
    ) -> Tensor:
        """The prediction `(B, wanted, 3, H, W)` for the leading frames, by default for all.

        `frames` is `(B, K, 3, H, W)`, clean where `is_given` and noisy elsewhere. The flags and
        `indices` are `(B, K)`, in any order; `timesteps` is `(B,)` or `(1,)`, from 0 to 1000.
        """
        videos, count, _, height, width = frames.shape
        context = self._context(indices, timesteps, is_padding, wanted or count)
        flag = is_given[..., None, None, None].expand(-1, -1, 1, height, width)
        x = torch.cat([frames, flag], dim=2).transpose(0, 1).flatten(0, 1)
        x = x.contiguous(memory_format=torch.channels_last)
        if cached and x.device.type == "cpu":
            count = max(cached // (videos * self.channels * height * width), 1)
        rows, chunk = context.wanted * videos, count * videos

        def run(block: nn.Module, h: Tensor, skip: Tensor | None = None) -> Tensor:
            if checkpointing:
                return checkpoint(block, h, context, skip, use_reentrant=False)
            return block(h, context, skip)

        down, up = list(self.input_blocks), list(self.output_blocks)
        stems, head_skips = [], []
        for start, h in zip(range(0, len(x), chunk), x.split(chunk), strict=True):
            skips = [h := run(block, h) for block in down[: self.stem]]
            stems.append(h)
            if start < rows:
                head_skips.append([skip[: rows - start] for skip in skips[: self.head]])

        skips = [h := torch.cat(stems)]
        skips += [h := run(block, h) for block in down[self.stem :]]
        h = run(self.middle_block, h)
        for block in up[: len(up) - self.head]:
            h = run(block, h, skips.pop())

        outputs = []
        for part, skips in zip(h.split(chunk), head_skips, strict=True):
            for block in up[len(up) - self.head :]:
                part = run(block, part, skips.pop())
            outputs.append(self.out(part))
        return torch.cat(outputs).float().unflatten(0, (-1, videos)).transpose(0, 1)

    def _context(
        self, indices: Tensor, timesteps: Tensor, is_padding: Tensor | None, wanted: int
    ) -> Context:
        half = self.channels // 2
        angles = timesteps[:, None] * 1e4 ** -(torch.arange(half, device=indices.device) / half)
        time = self.time_embed(torch.cat([angles.cos(), angles.sin()], dim=1))
        d, pairs = (indices[:, :, None] - indices[:, None]).unique(return_inverse=True)
        distances = torch.stack([d.clamp(min=0).log1p(), (-d).clamp(min=0).log1p(), d == 0], dim=1)
        apart = None if is_padding is None else is_padding[:, :, None] != is_padding[:, None]
        return Context(time, distances, pairs, apart, wanted)

    def for_sampling(self, dtype: torch.dtype) -> Self:
        """A copy to run under autocast, with its weights converted once instead of at each call."""
        # The copy starts out on the same parameters; its layers get new ones below.
        network = copy.deepcopy(self, {id(p): nn.Parameter(p.data) for p in self.parameters()})
        for block in network.output_blocks:
            if isinstance(block, Block) and isinstance(last := block[-1], Upsample):
                block[-1] = last.folded()
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
                layer.to(dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        return network.eval().requires_grad_(False)
