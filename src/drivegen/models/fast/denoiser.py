"""The denoiser D(noisy; σ, draft, guide), where noisy = frame + σ·noise.

The network does not paint the frame. It says, pixel by pixel, how to mend the draft and how far
to trust the noisy frame, so an untrained model already follows the motion.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from drivegen.device import autocast, fast_dtype
from drivegen.models.fast.course import scale
from drivegen.models.fast.forecast import Guide, Picture
from drivegen.models.fast.network import UNet
from drivegen.models.fast.scene import NEIGHBOURS, blur

SIGMA_MAX = 40.0  # nothing of the frame is left
SIGMA_DRAFT = 0.15  # how far a frame typically lies from its draft
FACTS, MENDS = 8, 4
INPUTS = FACTS + 6  # the network also reads the first two mends
BUSY = 0.05  # the wear of a step from which the network has a free hand
LEEWAY = 0.3  # how far beyond its neighbours' range a pixel may go, for each unit of wear


@dataclass(frozen=True)
class Condition:
    """What the denoiser is told of a batch of frames. Each is `(B, C, H, W)`."""

    draft: Tensor  # the given frames moved to this frame's time, with their share of scenery
    activity: Tensor  # 0 where nothing wears, so that a stopped scene stays as it is
    mends: Tensor  # (B, MENDS, 3, H, W): changes to the draft that the network may add or remove
    lowest: Tensor  # the range that mending must keep to, lest slow places ring and glow in time
    highest: Tensor
    inputs: Tensor  # for the network

    @classmethod
    def of(
        cls, carried: Sequence[Picture], guides: Sequence[Guide], device: torch.device
    ) -> "Condition":
        planes = [plane for pair in zip(carried, guides, strict=True) for plane in _planes(*pair)]
        stack = torch.from_numpy(np.stack(planes)).unflatten(0, (len(guides), -1)).to(device)
        _, mends, lowest, highest = stack.split([FACTS, 3 * MENDS, 3, 3], 1)
        mends = mends.unflatten(1, (MENDS, 3))
        return cls(stack[:, :3], stack[:, 3:4], mends, lowest, highest, stack[:, :INPUTS])


def _planes(carried: Picture, guide: Guide) -> list[Any]:
    old, scenery = (picture.astype(np.float32) / 127.5 - 1 for picture in (carried, guide.scenery))
    borrowed = scale(scenery - old, guide.borrow)
    draft, flow = old + borrowed, guide.flow * (128 / len(old))
    activity = np.tanh((guide.damage / BUSY) ** 2 + 2 * guide.borrow)
    soft = blur(draft, 0.8)
    facts = [draft, activity, 2 * guide.borrow, np.arcsinh(flow) / 2, np.tanh(guide.wear)]
    mends = [
        2 * borrowed,
        2 * (draft - soft),
        draft - cv2.blur(draft, (3, 1)),  # sharpens upright edges alone
        soft - blur(draft, 2.5),
    ]
    leeway = cv2.merge([LEEWAY * guide.damage] * 3) + abs(borrowed)
    limits = [cv2.erode(draft, NEIGHBOURS) - leeway, cv2.dilate(draft, NEIGHBOURS) + leeway]
    return [plane for planes in facts + mends + limits for plane in cv2.split(planes)]


class Denoiser(nn.Module):
    def __init__(self, widths: Sequence[int], depth: int) -> None:
        super().__init__()
        self.unet = UNet(INPUTS + 3, MENDS + 4, widths, depth)
        self.to(memory_format=torch.channels_last)

    def forward(self, noisy: Tensor, sigma: Tensor, condition: Condition) -> Tensor:
        """The clean frames `(B, 3, H, W)`, from noisy ones at the levels `sigma`, `(B,)`."""
        draft, activity = condition.draft, condition.activity
        c_in = (sigma**2 + SIGMA_DRAFT**2).rsqrt()
        surprise = (noisy - draft) * c_in[:, None, None, None]  # of unit variance
        signal = SIGMA_DRAFT * c_in
        inputs = torch.cat([condition.inputs, 0.2 * surprise], 1)
        with autocast(noisy.device):
            inputs = inputs.to(fast_dtype(noisy.device), memory_format=torch.channels_last)
            outputs = self.unet(inputs, torch.stack([signal, signal.sqrt()], 1))
        amounts, paint, doubt = outputs.tanh().split([MENDS, 3, 1], 1)

        mended = (amounts[:, :, None] * condition.mends).sum(1)
        mean = draft + activity * (0.5 * mended + 0.15 * paint)
        mean = mean.clamp(condition.lowest, condition.highest)
        # The posterior mean, were the frame Gaussian about `mean` with this variance.
        variance = activity * SIGMA_DRAFT**2 * (3 * doubt).exp()
        return torch.lerp(mean, noisy, variance / (variance + sigma[:, None, None, None] ** 2))


def noise_levels(steps: int) -> list[float]:
    """The first step starts from pure noise; each later one adds less and denoises again."""
    return [SIGMA_MAX, *np.geomspace(0.4, 0.05, steps)[1:].tolist()]
