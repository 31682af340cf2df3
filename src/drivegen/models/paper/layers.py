"""The U-Net's layers. Attribute names are the tensor names of FDM's checkpoints.

Features are channels-last `(K·B, C, H, W)`: K frames of B videos, frame by frame, so that the
first frames of every video are a slice.
"""

from dataclasses import dataclass
from typing import TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from drivegen.models.paper.kernels import attend, group_norm

M = TypeVar("M", bound=nn.Module)


@dataclass(frozen=True)
class Context:
    """What the layers know besides their features."""

    time: Tensor  # (B, 4C) embedding of the timestep, or (1, 4C) if the videos share one
    distances: Tensor  # (D, 3) features of each distinct distance between two frames
    pairs: Tensor  # (B, K, K) row of `distances` for frames i and j
    apart: Tensor | None  # (B, K, K) true where i may not attend to j
    wanted: int  # the output is needed for this many leading frames


def zeroed(module: M) -> M:
    for parameter in module.parameters():
        nn.init.zeros_(parameter)
    return module


def conv(inputs: int, outputs: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, stride, padding=1)


class Norm(nn.GroupNorm):
    def forward(self, input: Tensor) -> Tensor:
        return group_norm(input, self.num_groups, self.weight, self.bias)

    def modulated(self, x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
        """`norm(x) · (1 + scale) + shift`, for `(B, C)` or `(1, C)` modulation."""
        if len(scale) == 1:  # folded into the norm's own affine map, it costs no pass over x
            gain = 1 + scale[0].float()
            return group_norm(x, self.num_groups, self.weight * gain, self.bias * gain + shift[0])
        scale, shift = (v.repeat(len(x) // len(v), 1)[..., None, None] for v in (scale, shift))
        return torch.addcmul(shift, self(x), 1 + scale)


class ResBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, groups: int, time: int, dropout: float) -> None:
        super().__init__()
        self.in_layers = nn.Sequential(Norm(groups, inputs), nn.SiLU(), conv(inputs, outputs))
        self.emb_layers = nn.Sequential(nn.SiLU(), nn.Linear(time, 2 * outputs))
        self.out_layers = nn.Sequential(
            Norm(groups, outputs),
            nn.SiLU(),
            nn.Dropout(dropout),
            zeroed(conv(outputs, outputs)),
        )
        self.skip_connection = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        norm, silu, dropout, out = self.out_layers
        assert isinstance(norm, Norm)
        h = norm.modulated(self.in_layers(x), *self.emb_layers(context.time).chunk(2, dim=1))
        return out(dropout(silu(h))).add_(self.skip_connection(x))


class Downsample(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.op = conv(channels, channels, stride=2)

    def forward(self, x: Tensor) -> Tensor:
        return self.op(x)


class Upsample(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = conv(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(F.interpolate(x, scale_factor=2))

    @torch.no_grad()
    def folded(self) -> nn.ConvTranspose2d:
        """The same map at 4/9 of the arithmetic: taps that read the same pixel are summed."""
        channels, weight = self.conv.in_channels, self.conv.weight
        taps = F.avg_pool2d(weight, 2, stride=1, padding=1, divisor_override=1)
        folded = nn.ConvTranspose2d(channels, channels, 4, stride=2, padding=1, device="meta")
        folded.weight = nn.Parameter(taps.flip(2, 3).transpose(0, 1))
        folded.bias = self.conv.bias
        return folded


class _Attention(nn.Module):
    """FDM's residual adds the normalised input, not the input."""

    def __init__(self, channels: int, groups: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = Norm(groups, channels)
        self.qkv = nn.Linear(channels, 3 * channels)
        self.proj_out = zeroed(nn.Linear(channels, channels))

    def project(self, x: Tensor) -> Tensor:
        """`(..., L, C)` to queries, keys and values, `(3, ..., heads, L, C / heads)`."""
        return self.qkv(x).unflatten(-1, (3, self.heads, -1)).movedim(-3, 0).transpose(-2, -3)

    def merge(self, x: Tensor, attended: Tensor) -> Tensor:
        return x + self.proj_out(attended.transpose(-2, -3).flatten(-2))


class SpatialAttention(_Attention):
    """Among the pixels of each frame."""

    def forward(self, x: Tensor) -> Tensor:
        pixels = self.norm(x).permute(0, 2, 3, 1).flatten(1, 2)
        pixels = self.merge(pixels, attend(*self.project(pixels)))
        return pixels.unflatten(1, x.shape[2:]).permute(0, 3, 1, 2)


class RelativePositions(nn.Module):
    """A vector for each pair of frames, from their distance and the timestep."""

    def __init__(self, channels: int, time: int) -> None:
        super().__init__()
        self.embed_distances = nn.Linear(3, channels)
        self.embed_diffusion_time = nn.Linear(time, channels)
        self.out = zeroed(nn.Linear(channels, channels))

    def forward(self, context: Context, heads: int) -> Tensor:
        """`(B, K, K, heads, C / heads)`, computed once for each distinct distance."""
        time = self.embed_diffusion_time(context.time)[:, None]
        table = self.out(F.silu(self.embed_distances(context.distances) + time))  # (B or 1, D, C)
        first_row = torch.arange(len(table), device=table.device)[:, None, None] * table.shape[1]
        rows = F.embedding(context.pairs + first_row, table.flatten(0, 1))
        return rows.unflatten(-1, (heads, -1))


class TemporalAttention(_Attention):
    """Among the frames at each pixel, with relative positions on queries, keys and values."""

    def __init__(self, channels: int, groups: int, heads: int, time: int) -> None:
        super().__init__(channels, groups, heads)
        self.rpe_q, self.rpe_k, self.rpe_v = (
            nn.ModuleDict({"rpe_net": RelativePositions(channels, time)}) for _ in range(3)
        )

    def forward(self, x: Tensor, context: Context) -> Tensor:
        (videos, frames, _), (channels, height, width) = context.pairs.shape, x.shape[1:]
        # The norm pools over a pixel's frames, so each pixel becomes a K × 1 picture.
        pixels = x.permute(0, 2, 3, 1).reshape(frames, -1, 1, channels).transpose(0, 1).contiguous()
        pixels = self.norm(pixels.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        pixels = pixels.reshape(videos, height * width, frames, channels)

        q, k, v = self.project(pixels).contiguous()  # (b, pixel, head, frame i or j, feature)
        r_q, r_k, r_v = (
            rpe["rpe_net"](context, self.heads) for rpe in (self.rpe_q, self.rpe_k, self.rpe_v)
        )
        logits = (
            (q @ k.mT).float()
            + torch.einsum("bphif,bijhf->bphij", q, r_k)
            + torch.einsum("bphjf,bjihf->bphij", k, r_q)
        ) * q.shape[-1] ** -0.5
        if context.apart is not None:
            logits = logits.masked_fill(context.apart[:, None, None], -torch.inf)
        weights = logits.softmax(-1).to(v.dtype)
        attended = weights @ v + torch.einsum("bphij,bijhf->bphif", weights, r_v)

        pixels = self.merge(pixels, attended).permute(2, 0, 1, 3).contiguous()
        return pixels.view(-1, height, width, channels).permute(0, 3, 1, 2)


class Attention(nn.Module):
    """Temporal, then spatial."""

    def __init__(self, channels: int, groups: int, heads: int, time: int) -> None:
        super().__init__()
        self.temporal_attention = TemporalAttention(channels, groups, heads, time)
        self.spatial_attention = SpatialAttention(channels, groups, heads)
        self.last = False  # after the network's last one, frames no longer affect one another

    def forward(self, x: Tensor, context: Context) -> Tensor:
        x = self.temporal_attention(x, context)
        return self.spatial_attention(x[: context.wanted * len(context.pairs)] if self.last else x)


class Block(nn.ModuleList):
    """Layers in a row, fed the features and, on the way up, a skip connection."""

    def forward(self, x: Tensor, context: Context, skip: Tensor | None = None) -> Tensor:
        if skip is not None:
            x = torch.cat([x, skip], dim=1)
        for layer in self:
            x = layer(x, context) if isinstance(layer, ResBlock | Attention) else layer(x)
        return x

    @property
    def attends(self) -> bool:
        return any(isinstance(layer, Attention) for layer in self)
