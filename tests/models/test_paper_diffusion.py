import math

import pytest
import torch

from drivegen.models.paper import PaperConfig
from drivegen.models.paper.diffusion import SOLVERS, Diffusion

MEAN, SPREAD = 0.3, 0.2


def solve(solver, calls, schedule="linear", **config):
    """Samples of N(MEAN, SPREAD²) by its exact denoiser, the first noise, and the steps asked."""
    diffusion = Diffusion(PaperConfig(noise_schedule=schedule, **config))
    generator, draws, times = torch.Generator().manual_seed(0), [], []

    def noise():
        draws.append(torch.randn(20_000, generator=generator))
        return draws[-1]

    def denoise(x, t):
        times.append(t)
        alpha_bar = float(diffusion.alpha_bar[t])
        gain = math.sqrt(alpha_bar) * SPREAD**2 / (alpha_bar * SPREAD**2 + 1 - alpha_bar)
        return MEAN + gain * (x - math.sqrt(alpha_bar) * MEAN)

    return SOLVERS[solver](diffusion, denoise, noise, calls), draws[0], times


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("calls", [1, 2, 7, 1000])
def test_steps_count_network_calls(solver, calls):
    times = solve(solver, calls)[2]
    assert len(set(times)) == len(times) == calls
    assert times[0] == 999 and times == sorted(times, reverse=True) and times[-1] >= 0


def test_ddpm_respaces_as_the_original_does():
    assert solve("ddpm", 6)[2] == [999, 799, 599, 400, 200, 0]


@pytest.mark.parametrize("schedule", ["linear", "cosine"])
@pytest.mark.parametrize("solver", SOLVERS)
def test_an_exact_denoiser_gives_the_distribution_back(solver, schedule):
    samples = solve(solver, 500, schedule)[0]
    assert samples.mean().item() == pytest.approx(MEAN, abs=0.005)
    assert samples.std().item() == pytest.approx(SPREAD, rel=0.03)


def test_the_multistep_solver_is_closer_to_the_exact_flow_than_ddim():
    def error(solver):
        samples, noise, _ = solve(solver, 50)
        return (samples - (MEAN + SPREAD * noise)).square().mean().sqrt()

    assert error("dpm++") < 0.6 * error("ddim")


def test_the_small_variance_is_the_posteriors():
    diffusion = Diffusion(PaperConfig(variance="small"))
    before, now = diffusion.alpha_bar[[16, 17]]
    precision = 1 / (1 - before) + (now / before) / (1 - now / before)  # prior and likelihood
    zero = torch.zeros(1)
    assert diffusion.posterior(zero, zero, 17, 16)[1] == pytest.approx(1 / precision)


def test_the_true_noise_gives_the_clean_frames_back():
    diffusion = Diffusion(PaperConfig())
    clean, noise = torch.rand(1, 2, 3, 4, 4) * 2 - 1, torch.randn(1, 2, 3, 4, 4)
    x = diffusion.noised(clean, noise, torch.tensor([600]))
    torch.testing.assert_close(diffusion.clean_estimate(x, noise, 600), clean, atol=1e-4, rtol=0)
