"""Frames as models see them: float `(..., 3, H, W)` in [-1, 1]."""

import numpy as np
import torch
from torch import Tensor

from drivegen.frames import Frames


def to_tensor(frames: Frames, device: torch.device | None = None) -> Tensor:
    return torch.from_numpy(np.array(frames)).to(device).movedim(-1, -3) / 127.5 - 1


def to_frames(tensor: Tensor) -> Frames:
    levels = ((tensor.detach().float() + 1) * 127.5).round().clamp(0, 255)
    return levels.to(torch.uint8).movedim(-3, -1).contiguous().cpu().numpy()
