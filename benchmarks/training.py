"""Speed of the training loop, and what transfer gains. The methods are in docs/training.md.

python -m benchmarks.training speed DATASET --preset fast
python -m benchmarks.training own-footage VIDEO OUT
python -m benchmarks.training chain REPRODUCTION OUT
"""

import copy
import os
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated
from unittest.mock import patch

import numpy as np
import torch
import typer

from drivegen import generation, metrics
from drivegen.cli.score_tables import print_evaluation
from drivegen.dataset import load_dataset, prepare
from drivegen.frames import Frames, save_frames
from drivegen.generation.prediction import seconds_per_call
from drivegen.models import STARTER, SampleOptions, VideoModel, load_model
from drivegen.sources import Clip, read_clips
from drivegen.training import Settings, train
from drivegen.training.folder import RunFolder, read_record
from drivegen.training.loop import SAVE_AFTER
from drivegen.training.processes import join
from drivegen.training.start import make_recipe, starting_model
from drivegen.training.trainer import Trainer, rate_factor

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


class PlainLoop:
    """The same model, loss, batches and rates, in fp32 with PyTorch's default optimiser code."""

    def __init__(self, model: VideoModel, clips: Sequence[Frames]) -> None:
        self.model, self.average, self.count = model, copy.deepcopy(model), 0
        self.objective = model.objective(clips, model.batch_size)
        self.optimizer = self.objective.optimizer(model.learning_rate)

    @patch.dict(os.environ, DRIVEGEN_FP32="1")
    def step(self, share: float) -> dict[str, float]:
        model, rng = self.model, np.random.default_rng([0, self.count, 0, 0])
        torch.manual_seed(int(rng.integers(2**63)))
        for group in self.optimizer.param_groups:
            group.update(lr=model.learning_rate * rate_factor(self.count, share, 0), fused=None)
        loss = self.objective(rng)["loss"]
        loss.backward()
        if model.max_grad_norm:
            torch.nn.utils.clip_grad_norm_(self.objective.parameters(), model.max_grad_norm)
        self.optimizer.step()
        self.optimizer.zero_grad()
        for kept, weight in zip(self.average.parameters(), model.parameters(), strict=True):
            kept.data.lerp_(weight.data, 1 - model.ema_decay)
        self.count += 1
        return {"loss": loss.item()}


@app.command()
def speed(
    dataset: Path,
    preset: str = "fast",
    steps: int = 60,
    window: int = 20,
    width: int | None = None,
    cpu_time: Annotated[bool, typer.Option(help="For one thread on a busy machine.")] = False,
    profile: Annotated[
        bool, typer.Option(help="Also list one step's costliest operators.")
    ] = False,
) -> None:
    """Our loop beside a plain one, taking turns so that both meet the same noise."""
    clock = time.process_time if cpu_time else time.perf_counter
    prepared, accelerator = load_dataset(dataset), join()
    clips = prepared.clips("train")
    config = {"window": window} | ({"width": width} if width else {})
    settings, frames = Settings(preset=preset, config=config), [clip.frames for clip in clips]

    def fresh() -> VideoModel:
        torch.manual_seed(0)
        return starting_model(settings, prepared.size, prepared.fps).to(accelerator.device)

    plain = PlainLoop(fresh(), frames)
    model = fresh()
    trainer = Trainer(model, frames, make_recipe(settings, model, clips, 1), accelerator)
    seconds, losses = np.zeros((2, 2, steps))
    for step in range(steps):
        for row, loop in enumerate((plain, trainer)):
            start = clock()
            losses[row, step] = loop.step(0.0)["loss"]
            seconds[row, step] = clock() - start

    # The first steps set up kernels and fill the rollout pool.
    slow, fast = model.batch_size / seconds[:, steps // 3 :].mean(1)
    print(f"{accelerator.device}: plain {slow:.3g}, ours {fast:.3g} samples/s, {fast / slow:.2f}×")
    for name, curve in zip(("plain", "ours"), losses, strict=True):
        parts = np.array_split(curve, min(steps, 5))
        print(f"{name:5} loss by fifths:", *(f"{part.mean():.4f}" for part in parts))
    half, options = window // 2, model.resolve(SampleOptions(), window // 2)
    call = seconds_per_call(trainer.average, frames[0][:half], half, half, options)
    print(f"a step takes as long as {model.batch_size / fast / call:.1f} sampling calls")
    with TemporaryDirectory() as scratch:
        folder, start = RunFolder(Path(scratch), trainer.recipe), clock()
        folder.save(trainer.state())
        folder.publish(trainer.average, steps, 0)
        took = clock() - start
    print(f"a save takes {took:.2f} s, {took / SAVE_AFTER:.2%} of the shortest default interval")
    if profile:
        with torch.profiler.profile() as profiler:
            start = time.perf_counter()
            trainer.step(0.0)
            took = time.perf_counter() - start
        operators = sorted(profiler.key_averages(), key=lambda each: -each.self_cpu_time_total)
        shares = {each.key: each.self_cpu_time_total / 1e6 / took for each in operators}
        for name in list(shares)[:8]:
            print(f"{shares[name]:5.0%}  {name}")
        print(f"{1 - sum(shares.values()):5.0%}  outside PyTorch's operators")


@app.command()
def own_footage(
    video: Path,
    out: Path,
    steps: Annotated[int | None, typer.Option(show_default="ten minutes")] = None,
    i3d_weights: Path | None = None,
) -> None:
    """Fine-tune the starter on the first 60% of a video, and predict the rest."""
    whole = max(read_clips([video]), key=lambda clip: len(clip.frames))
    cut = round(0.6 * len(whole.frames))
    save_frames(out / "earlier.npy", whole.frames[:cut])
    dataset = prepare([out / "earlier.npy"], out / "dataset")
    settings = Settings(init=STARTER, steps=steps, minutes=None if steps else 10, validate_every=0)
    train(dataset, out / "tuned", settings)
    later = replace(whole, frames=whole.frames[cut:])
    compare({"starter": STARTER, "tuned": out / "tuned"}, [later], out, i3d_weights)


@app.command()
def chain(
    reproduction: Path,
    out: Path,
    camera: str = "front-right",
    i3d_weights: Path | None = None,
) -> None:
    """Train one camera of a `reproduce` folder afresh, for as many steps as it had in the chain."""
    dataset, chained = load_dataset(reproduction / "dataset"), reproduction / "models" / camera
    record = read_record(chained)
    settings = Settings(
        preset=record.recipe.preset,
        config={k: v for k, v in record.recipe.config.items() if k not in ("size", "fps")},
        cameras=[camera],
        steps=record.step,
        seed=record.recipe.seed,
        validate_every=0,
    )
    train(dataset, out / "afresh", settings)
    clips = dataset.clips("test", [camera])
    compare({"afresh": out / "afresh", "chained": chained}, clips, out, i3d_weights)


def compare(
    models: dict[str, Path | str], clips: Sequence[Clip], out: Path, i3d_weights: Path | None
) -> None:
    """Score the models on the same windows, whose predicted frames do not overlap."""
    settings = generation.Settings(frames=56)
    windows = [
        replace(clip, name=f"{clip.name}-{at}", frames=clip.frames[at : at + settings.frames])
        for clip in clips
        for at in range(0, len(clip.frames) - settings.frames + 1, 16)
    ]
    for name, model in models.items():
        generation.generate(windows, out / "samples" / name, load_model(model), settings)
    only = ("fvd", "pixels", "lpips", "motion")
    options = metrics.Options(i3d_weights=i3d_weights, only=only, baselines=False)
    print_evaluation(metrics.evaluate([out / "samples" / name for name in models], options), {})


if __name__ == "__main__":
    app()
