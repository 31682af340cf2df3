"""The denoiser D(noisy; σ, draft, guide), where noisy = frame + σ·noise.

The network does not paint the frame. It says, pixel by pixel, how to mend the draft and how far
to trust the noisy frame, so an untrained model already follows the motion.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from drivegen.device import autocast, fast_dtype
from drivegen.models.fast.forecast import Guide, Picture
from drivegen.models.fast.network import UNet
from drivegen.models.fast.scene import NEIGHBOURS, blur

SIGMA_MAX = 40.0  # nothing of the frame is left
SIGMA_DRAFT = 0.15  # how far a frame typically lies from its draft
FACTS, MENDS = 8, 4
INPUTS = FACTS + 6  # the network also reads the first two mends
BUSY = 0.05  # the wear of a step from which the network has a free hand
LEEWAY = 0.3  # how far beyond its neighbours' range a pixel may go, for each unit of wear
PLAIN = 4.0  # grey levels of detail in the scenery, below which mending is held back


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
        planes = np.empty((len(guides), FACTS + 3 * MENDS + 6, *carried[0].shape[:2]), np.float32)
        for frame in zip(planes, carried, guides, strict=True):
            _fill(*frame)
        stack = torch.from_numpy(planes).to(device)
        _, mends, lowest, highest = stack.split([FACTS, 3 * MENDS, 3, 3], 1)
        mends = mends.unflatten(1, (MENDS, 3))
        return cls(stack[:, :3], stack[:, 3:4], mends, lowest, highest, stack[:, :INPUTS])


def _fill(planes: NDArray[np.float32], carried: Picture, guide: Guide) -> None:
    """Write one frame's planes in place. Fresh memory for each would cost more than the sums."""
    activity, share, flow_x, flow_y, wear = planes[3:FACTS]
    activity[:] = np.tanh((guide.damage / BUSY) ** 2 + 2 * guide.borrow)
    share[:], wear[:] = 2 * guide.borrow, np.tanh(guide.wear)
    flow_x[:], flow_y[:] = cv2.split(np.arcsinh(guide.flow * (128 / len(carried))) / 2)
    green = guide.scenery[..., 1]
    detail = blur(cv2.absdiff(green, cv2.blur(green, (5, 5))).astype(np.float32), 2)
    freedom = np.minimum(detail / PLAIN, 1) ** 2  # or a clear sky would be given ripples
    for colour in range(3):
        old, new = (p[..., colour].astype(np.float32) / 127.5 - 1 for p in (carried, guide.scenery))
        borrowed = (new - old) * guide.borrow
        planes[colour] = draft = old + borrowed
        soft, leeway = blur(draft, 0.8), LEEWAY * guide.damage + abs(borrowed)
        scenery, fine, upright, coarse, lowest, highest = planes[FACTS + colour :: 3]
        scenery[:], fine[:] = 2 * borrowed, 2 * (draft - soft)
        upright[:], coarse[:] = draft - cv2.blur(draft, (3, 1)), soft - blur(draft, 2.5)
        lowest[:] = draft - freedom * (draft - cv2.erode(draft, NEIGHBOURS) + leeway)
        highest[:] = draft + freedom * (cv2.dilate(draft, NEIGHBOURS) - draft + leeway)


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
            inputs = inputs.to(fast_dtype(noisy.device)).contiguous(
                memory_format=torch.channels_last
            )
            outputs = self.unet(inputs, torch.stack([signal, signal.sqrt()], 1))
        amounts, paint, doubt = outputs.tanh().split([MENDS, 3, 1], 1)

        change = 0.15 * paint
        for amount, mend in zip(amounts.split(1, 1), condition.mends.unbind(1), strict=True):
            change = change.addcmul(amount, mend, value=0.5)
        mean = draft.addcmul(activity, change)
        mean = mean.clamp(condition.lowest, condition.highest)
        # The posterior mean, were the frame Gaussian about `mean` with this variance.
        variance = activity * SIGMA_DRAFT**2 * (3 * doubt).exp()
        return torch.lerp(mean, noisy, variance / (variance + sigma[:, None, None, None] ** 2))


def noise_levels(steps: int) -> list[float]:
    """The first step starts from pure noise; each later one adds less and denoises again."""
    return [SIGMA_MAX, *np.geomspace(0.4, 0.05, steps)[1:].tolist()]
