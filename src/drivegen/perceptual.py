"""LPIPS (Zhang et al. 2018) on VGG-16: how different two pictures look."""

import re
from importlib.metadata import distribution
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import safe_open
from torch import Tensor, nn

from drivegen.device import best_device, fast_dtype
from drivegen.hub import fetch_file

BACKBONE = "timm/vgg16.tv_in1k"
STAGES = ((3, 64, 64), (64, 128, 128), (128, *[256] * 3), (256, *[512] * 3), (512, *[512] * 3))
PIXELS_PER_PASS = 8 * 128 * 128


class Lpips(nn.Module):
    """Embeds frames so that the squared distance between two embeddings is their LPIPS."""

    shift: Tensor
    scale: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.stages = nn.ModuleList()
        for widths in STAGES:
            layers: list[nn.Module] = [nn.MaxPool2d(2)] if self.stages else []
            for inputs, outputs in pairwise(widths):
                layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(inplace=True)]
            self.stages.append(nn.Sequential(*layers))
        self.channel_weights = nn.ParameterList(torch.ones(widths[-1]) for widths in STAGES)
        # ImageNet's mean and deviation, for pictures in [-1, 1]
        self.register_buffer("shift", torch.tensor([-0.030, -0.088, -0.188]).view(3, 1, 1))
        self.register_buffer("scale", torch.tensor([0.458, 0.448, 0.450]).view(3, 1, 1))

    @property
    def dtype(self) -> torch.dtype:
        return next(self.stages.parameters()).dtype

    @property
    def identity(self) -> str:
        return f"{BACKBONE}, {str(self.dtype).removeprefix('torch.')}"

    @torch.no_grad()
    def embed(self, frames: Tensor) -> Tensor:
        """`(T, 3, H, W)` in [-1, 1] to float32 `(T, 122·H·W)`: 8 MB a frame at 128 px."""
        count, _, height, width = frames.shape
        sizes = [(height >> k) * (width >> k) * widths[-1] for k, widths in enumerate(STAGES)]
        embeddings = self.shift.new_empty(count, sum(sizes))
        step = max(1, PIXELS_PER_PASS // (height * width))
        for batch, rows in zip(frames.split(step), embeddings.split(step), strict=True):
            x = (batch.to(self.shift) - self.shift) / self.scale
            x = x.to(self.dtype, memory_format=torch.channels_last)
            for stage, weights, out in zip(
                self.stages, self.channel_weights, rows.split(sizes, 1), strict=True
            ):
                x = stage(x)
                pixels = out.unflatten(1, (-1, len(weights)))  # (B, H·W, C)
                pixels.copy_(x.flatten(2).mT)
                pixels /= torch.linalg.vector_norm(pixels, dim=2, keepdim=True) + 1e-10
                pixels *= (weights / pixels.shape[1]).sqrt()
        return embeddings

    def distances(self, first: Tensor, second: Tensor) -> NDArray[np.float32]:
        """LPIPS of each pair of frames `(T, 3, H, W)` in [-1, 1]."""
        pairs = zip(first.split(4), second.split(4), strict=True)
        return np.concatenate([between(self.embed(a), self.embed(b)) for a, b in pairs])


def between(first: Tensor, second: Tensor) -> NDArray[np.float32]:
    """LPIPS of each pair of embeddings. One side may be a single row."""
    return (first - second).square_().sum(-1).cpu().numpy()


def load_lpips(device: torch.device | None = None) -> Lpips:
    """LPIPS-VGG, version 0.1. Raises `UnavailableError` if VGG-16 cannot be downloaded."""
    device = device or best_device()
    lpips = Lpips().requires_grad_(False)
    with safe_open(fetch_file(BACKBONE, "model.safetensors"), "pt") as file:
        numbers = sorted({int(n) for n in re.findall(r"features\.(\d+)", " ".join(file.keys()))})
        convolutions = [layer for layer in lpips.modules() if isinstance(layer, nn.Conv2d)]
        for layer, number in zip(convolutions, numbers, strict=True):
            layer.load_state_dict(
                {name: file.get_tensor(f"features.{number}.{name}") for name in ("weight", "bias")}
            )
    # The authors' package supplies the calibration; its own network downloads from torchvision.
    calibration = distribution("lpips").locate_file("lpips/weights/v0.1/vgg.pth")
    learned = torch.load(str(calibration), map_location="cpu", weights_only=True)
    for index, weights in enumerate(lpips.channel_weights):
        weights.copy_(learned[f"lin{index}.model.1.weight"].flatten())
    lpips.stages.to(dtype=fast_dtype(device), memory_format=torch.channels_last)  # type: ignore[call-overload]
    return lpips.to(device).eval()
