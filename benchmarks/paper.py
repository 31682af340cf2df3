"""Speed and quality of the paper preset. The methods are set out in docs/paper-model.md.

python -m benchmarks.paper sampling
python -m benchmarks.paper training --window 4
python -m benchmarks.paper solvers MODEL DATASET
python -m benchmarks.paper schemes MODEL DATASET --picture samples.png
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from PIL import Image
from torch.utils.flop_counter import FlopCounterMode

from drivegen import generation, metrics
from drivegen.dataset import load_dataset
from drivegen.device import autocast, best_device, fast_dtype
from drivegen.models import SampleOptions, Task, load_model, new_model
from drivegen.models.paper import PaperModel
from drivegen.models.paper.diffusion import SOLVERS
from drivegen.perceptual import load_lpips
from drivegen.tensors import to_frames, to_tensor

ORIGINAL_GFLOP = 1811  # FDM's forward pass over 20 frames at 128 px
app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


def fastest(work: Callable[[], object], repeats: int) -> float:
    """Seconds. With more than one repeat, the first absorbs the set-up of kernels."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        if torch.accelerator.is_available():
            torch.accelerator.synchronize()
        times.append(time.perf_counter() - start)
    return min(times)


def random_model(**config: int) -> PaperModel:
    """The 80M model with no layer left at zero, so that every one shows in the error."""
    torch.manual_seed(0)
    model = new_model("paper", **config)
    for layer in model.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear) and not layer.weight.any():
            layer.reset_parameters()
    return model.to(best_device())


def matrix_rate(device: torch.device) -> float:
    """GFLOP/s of a large matrix product at the fast precision."""
    size = 2048 if device.type == "cpu" else 8192
    a = torch.randn(size, size, device=device).to(fast_dtype(device))
    return 2 * size**3 / 1e9 / fastest(lambda: a @ a, 20)


@app.command()
@torch.no_grad()
def sampling(repeats: int = 3) -> None:
    """One step on 10 given and 10 sampled frames, beside plain fp32 and the matrix rate."""
    model = random_model().eval()
    device, indices = model.device, torch.arange(20, device=model.device)[None].roll(10)
    frames = torch.randn(1, 20, 3, 128, 128, device=device)
    inputs = frames, indices < 10, indices, torch.tensor([500.0], device=device)
    network, outputs = model.unet.for_sampling(fast_dtype(device)), {}

    def plain() -> None:
        outputs["plain"] = model.unet(*inputs, cached=None)[:, :10]

    def ours() -> None:
        with autocast(device):
            outputs["ours"] = network(*inputs, wanted=10)

    with FlopCounterMode(display=False) as counter:
        ours()
    seconds, plain_seconds = fastest(ours, repeats), fastest(plain, min(repeats, 2))
    rate, error = matrix_rate(device), outputs["ours"] - outputs["plain"]
    print(f"{device}, {fast_dtype(device)}, matrix rate {rate:.0f} GFLOP/s")
    print(f"plain fp32 {plain_seconds:.2f} s; ours {seconds:.2f} s, {plain_seconds / seconds:.1f}×")
    for name, gflop in {"FDM's": ORIGINAL_GFLOP, "our": counter.get_total_flops() / 1e9}.items():
        print(f"on {name} {gflop:.0f} GFLOP: {gflop / seconds / rate:.0%} of the matrix rate")
    relative = error.norm() / outputs["plain"].norm()
    print(f"error against fp32: {relative:.2%} RMS, at most {error.abs().max():.3f}")


@app.command()
def training(
    window: int = 20,
    checkpointing: bool = False,
    plain: Annotated[bool, typer.Option(help="Also time plain fp32: 0.6 GB a frame.")] = True,
    repeats: int = 2,
) -> None:
    """One optimiser step on a task with half its frames given."""
    model = random_model(window=window)
    video = np.random.default_rng(0).integers(256, size=(window, 128, 128, 3), dtype=np.uint8)
    task = video, np.arange(window), np.arange(window) >= window // 2, np.zeros(window, bool)
    objective = model.objective([video], 1, checkpointing=checkpointing)
    objective.draw_window = lambda rng: task

    def ours() -> torch.Tensor:
        return objective(np.random.default_rng(0))["loss"]

    def whole() -> torch.Tensor:
        indices, is_given = (torch.from_numpy(part)[None].to(model.device) for part in task[1:3])
        frames, t = to_tensor(video, model.device)[None], torch.ones(1, device=model.device)
        error = model.unet(frames, is_given, indices, t, cached=None) - torch.randn_like(frames)
        return (error.square() * ~is_given[..., None, None, None]).mean()

    def time_step(loss: Callable[[], torch.Tensor], optimizer: torch.optim.Optimizer) -> float:
        return fastest(lambda: (loss().backward(), optimizer.step(), model.zero_grad()), repeats)

    seconds = time_step(ours, objective.optimizer(1e-4))
    print(f"{model.device}, {window} frames: ours {seconds:.2f} s")
    if plain:
        slow = time_step(whole, torch.optim.AdamW(model.parameters(), 1e-4, weight_decay=0))
        print(f"plain fp32 {slow:.2f} s; ours is {slow / seconds:.1f}×")


@app.command()
def solvers(
    model: str,
    dataset: Path,
    split: str = "test",
    steps: Annotated[list[int] | None, typer.Option(help="Repeat to choose.")] = None,
    tasks: Annotated[int, typer.Option(help="For each clip.")] = 2,
) -> None:
    """Quality against steps, on single stages that sample the second half of a window."""
    network, lpips = load_model(model), load_lpips()
    window = network.config.window
    given = window - window // 2
    clips = [clip.frames for clip in load_dataset(dataset).clips(split)]
    starts = [np.linspace(0, len(clip) - window, tasks).astype(int) for clip in clips]
    real = np.stack(
        [c[at : at + window] for c, ats in zip(clips, starts, strict=True) for at in ats]
    )
    # The model sees only distances, and other indices give each task its own noise.
    indices = np.arange(len(real) * window).reshape(-1, window).tolist()
    asked = [
        Task(to_tensor(frames[:given], network.device), at[:given], at[given:])
        for frames, at in zip(real, indices, strict=True)
    ]
    future = np.concatenate(real[:, given:])
    known = lpips.embed(to_tensor(np.concatenate(clips)))

    def sample(solver: str, calls: int) -> np.ndarray:
        sampler = network.sampler(real[0, :given], SampleOptions(solver=solver, steps=calls))
        batches = (asked[at : at + 8] for at in range(0, len(asked), 8))
        return to_frames(torch.cat([part for batch in batches for part in sampler.sample(batch)]))

    counts = steps or [1, 2, 5, 10, 20]
    limit = sample("ddim", 4 * max(counts))
    print(f"{len(asked)} tasks; the limit is ddim at {4 * max(counts)} steps\n")
    print("| Solver | Steps | PSNR | LPIPS | LPIPS to nearest real | PSNR to limit |")
    print("|---" * 6 + "|")
    for solver in SOLVERS:
        for calls in counts:
            frames = sample(solver, calls)
            nearest = torch.cdist(lpips.embed(to_tensor(frames)), known).amin(1).square().mean()
            scores = [
                f"{metrics.psnr(frames, future).mean():.1f}",
                f"{lpips.distances(to_tensor(frames), to_tensor(future)).mean():.3f}",
                f"{nearest:.3f}",
                "" if solver == "ddpm" else f"{metrics.psnr(frames, limit).mean():.1f}",
            ]
            print(f"| `{solver}` | {calls} | {' | '.join(scores)} |", flush=True)


@app.command()
def schemes(
    model: str,
    dataset: Path,
    split: str = "test",
    observe: int = 8,
    frames: int = 24,
    steps: int | None = None,
    picture: Annotated[Path | None, typer.Option(help="Real frames above autoreg's.")] = None,
) -> None:
    """The paper's three schemes beside the frozen picture."""
    network, lpips = load_model(model), load_lpips()
    real = np.stack([clip.frames[:frames] for clip in load_dataset(dataset).clips(split)])
    videos = {"frozen picture": real[:, np.minimum(np.arange(frames), observe - 1)]}
    for name in ("autoreg", "hierarchy-2", "adaptive-hierarchy-2"):
        settings = generation.Settings(scheme=name, observe=observe, frames=frames, steps=steps)
        videos[name] = np.stack([generation.predict(network, clip, settings) for clip in real])

    future, drive = np.concatenate(real[:, observe:]), np.arange(len(real)).repeat(frames - observe)
    print("| | PSNR | LPIPS | Nearest to its own drive |\n" + "|---" * 4 + "|")
    for name, video in videos.items():
        found = np.concatenate(video[:, observe:])
        nearest = torch.cdist(*(to_tensor(f).flatten(1) for f in (found, future))).argmin(1)
        print(
            f"| {name} | {metrics.psnr(found, future).mean():.1f} "
            f"| {lpips.distances(to_tensor(found), to_tensor(future)).mean():.3f} "
            f"| {np.mean(drive[nearest.numpy()] == drive):.0%} |"
        )
    if picture:
        shown = slice(observe - 1, None, 2)  # from the last observed frame
        pairs = zip(real[:, shown], videos["autoreg"][:, shown], strict=True)
        sheet = Image.fromarray(np.vstack([np.hstack(row) for pair in pairs for row in pair]))
        sheet.resize((sheet.width * 3, sheet.height * 3), Image.Resampling.NEAREST).save(picture)


if __name__ == "__main__":
    app()
