"""DDPM's noising process, and three solvers that reverse it.

At step t, x_t = √ᾱ_t · clean + √(1 − ᾱ_t) · noise (Ho et al. 2020).
"""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from drivegen.models.paper.config import PaperConfig

Denoiser = Callable[[Tensor, int], Tensor]  # x_t and t, to the estimate of the clean frames
Noise = Callable[[], Tensor]


class Diffusion:
    def __init__(self, config: PaperConfig) -> None:
        self.config, self.steps = config, config.diffusion_steps
        if config.noise_schedule == "linear":
            beta = np.linspace(0.1, 20, self.steps) / self.steps
        else:  # Nichol and Dhariwal 2021, eq. 17
            curve = np.cos((np.linspace(0, 1, self.steps + 1) + 0.008) / 1.008 * np.pi / 2) ** 2
            beta = np.minimum(1 - curve[1:] / curve[:-1], 0.999)
        self.alpha_bar = np.cumprod(1 - beta)

    def network_time(self, t: Tensor) -> Tensor:
        return t * (1000 / self.steps)

    def noised(self, clean: Tensor, noise: Tensor, t: Tensor) -> Tensor:
        """x_t of `(B, K, 3, H, W)` frames, with a step for each video."""
        alpha_bar = torch.from_numpy(self.alpha_bar)[t].view(-1, 1, 1, 1, 1)
        return alpha_bar.sqrt().to(clean) * clean + (1 - alpha_bar).sqrt().to(clean) * noise

    def clean_estimate(self, x: Tensor, prediction: Tensor, t: int) -> Tensor:
        if self.config.predicts == "noise":
            alpha, sigma = self._scales(t)
            prediction = (x - sigma * prediction) / alpha
        return prediction.clamp(-1, 1)

    def posterior(self, x: Tensor, clean: Tensor, t: int, s: int) -> tuple[Tensor, float]:
        """Mean and variance of x_s given x_t, for any earlier step s (Ho et al., eq. 7)."""
        now, then = float(self.alpha_bar[t]), float(self.alpha_bar[s])
        beta = 1 - now / then
        mean = (math.sqrt(then) * beta * clean + math.sqrt(1 - beta) * (1 - then) * x) / (1 - now)
        return mean, beta if self.config.variance == "large" else beta * (1 - then) / (1 - now)

    def ddpm(self, denoise: Denoiser, noise: Noise, calls: int) -> Tensor:
        """Ancestral sampling on FDM's evenly respaced steps."""
        times = np.linspace(self.steps - 1, 0, calls).round().astype(int).tolist()
        x = noise()
        for t, s in pairwise(times):
            mean, variance = self.posterior(x, denoise(x, t), t, s)
            x = mean + math.sqrt(variance) * noise()
        return denoise(x, times[-1])

    def ddim(self, denoise: Denoiser, noise: Noise, calls: int) -> Tensor:
        """Song et al. 2021, eq. 12, with η = 0."""
        times = list(self._trailing(calls))
        x = noise()
        for t, s in pairwise(times):
            x = self._transport(x, denoise(x, t), t, s)
        return denoise(x, times[-1])

    def dpm(self, denoise: Denoiser, noise: Noise, calls: int) -> Tensor:
        """DPM-Solver++(2M): DDIM on an estimate extrapolated from the last two (Lu et al. 2022)."""
        times = list(self._trailing(calls))
        x, previous = noise(), None
        for t, s in pairwise(times):
            estimate = clean = denoise(x, t)
            h = self._log_snr(s) - self._log_snr(t)
            if previous is not None:
                clean_before, h_before = previous
                estimate = clean + h / (2 * h_before) * (clean - clean_before)
            x, previous = self._transport(x, estimate, t, s), (clean, h)
        return denoise(x, times[-1])

    def _trailing(self, calls: int) -> Iterator[int]:
        """Even steps from the noisiest, which spend no call on t = 0 (Lin et al. 2024)."""
        return (self.steps * n // calls - 1 for n in range(calls, 0, -1))

    def _transport(self, x: Tensor, clean: Tensor, t: int, s: int) -> Tensor:
        """x_s with the same noise that x_t holds if `clean` is right."""
        (alpha_t, sigma_t), (alpha_s, sigma_s) = self._scales(t), self._scales(s)
        return alpha_s * clean + sigma_s / sigma_t * (x - alpha_t * clean)

    def _scales(self, t: int) -> tuple[float, float]:
        return math.sqrt(self.alpha_bar[t]), math.sqrt(1 - self.alpha_bar[t])

    def _log_snr(self, t: int) -> float:
        alpha, sigma = self._scales(t)
        return 2 * math.log(alpha / sigma)


SOLVERS = {"ddpm": Diffusion.ddpm, "ddim": Diffusion.ddim, "dpm++": Diffusion.dpm}
