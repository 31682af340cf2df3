"""Judges of how real a frame looks, in the features of a frozen ResNet-18.

Small discriminators on pretrained features learn in minutes (Sauer et al., Projected GANs).
"""

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional as F
from torch.nn.utils import fuse_conv_bn_eval

from drivegen.hub import fetch_file

BACKBONE = "timm/resnet18.a1_in1k"
WIDTHS = (64, 64, 128, 256)


class Features(nn.Module):
    """The stem and first three stages."""

    def __init__(self) -> None:
        from torchvision.models import resnet18

        super().__init__()
        net = resnet18().eval()
        net.load_state_dict(load_file(fetch_file(BACKBONE, "model.safetensors")))
        for block in (net, *net.layer1, *net.layer2, *net.layer3):
            block.conv1, block.bn1 = fuse_conv_bn_eval(block.conv1, block.bn1), nn.Identity()
            if block is not net:
                block.conv2, block.bn2 = fuse_conv_bn_eval(block.conv2, block.bn2), nn.Identity()
        stem = nn.Sequential(net.conv1, net.relu, net.maxpool)
        self.stages = nn.ModuleList([stem, net.layer1, net.layer2, net.layer3])
        self.requires_grad_(False).eval()

    def forward(self, frames: Tensor) -> list[Tensor]:
        x = (frames + 0.1) * 2.2  # ImageNet's mean and deviation, to two figures
        x, features = x.contiguous(memory_format=torch.channels_last), []
        for stage in self.stages:
            features.append(x := stage(x))
        return features


class Critics(nn.Module):
    """One patch discriminator for each level of `Features`."""

    def __init__(self) -> None:
        super().__init__()
        self.heads = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(width, 64, 3, 2 if width == 64 else 1, 1),
                nn.GroupNorm(4, 64),
                nn.LeakyReLU(0.2),
                nn.Conv2d(64, 64, 3, 1, 1),
                nn.LeakyReLU(0.2),
                nn.Conv2d(64, 1, 1),
            )
            for width in WIDTHS
        )

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        return [head(x).float() for head, x in zip(self.heads, features, strict=True)]

    def own_loss(self, real: list[Tensor], fake: list[Tensor]) -> Tensor:
        """The hinge loss, which trains the critics alone."""
        scores = self([torch.cat([r, f.detach()]) for r, f in zip(real, fake, strict=True)])
        halves = (score.chunk(2) for score in scores)
        return torch.stack([F.relu(1 - r).mean() + F.relu(1 + f).mean() for r, f in halves]).mean()

    def verdict(self, fake: list[Tensor]) -> Tensor:
        """How false the frames look, which trains their maker alone."""
        frozen = {name: weight.detach() for name, weight in self.named_parameters()}
        scores = functional_call(self, frozen, (fake,))
        return torch.stack([F.softplus(-score).mean() for score in scores]).mean()


def texture_distance(real: list[Tensor], fake: list[Tensor]) -> Tensor:
    """The gap between features' means and deviations in each quadrant, relative to their size."""

    def moments(x: Tensor) -> Tensor:
        mean, square = (F.adaptive_avg_pool2d(y, 2) for y in (x.float(), x.float().square()))
        return torch.cat([mean, (square - mean.square()).clamp(min=1e-4).sqrt()], 1)

    pairs = [(moments(r), moments(f)) for r, f in zip(real, fake, strict=True)]
    return torch.stack([(r - f).abs().mean() / r.mean() for r, f in pairs]).mean()
