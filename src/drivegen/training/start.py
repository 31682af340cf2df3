"""From a dataset and settings to a run, new or resumed."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import torch

from drivegen.dataset import Dataset, load_dataset
from drivegen.errors import DrivegenError
from drivegen.files import sole_writer, to_json
from drivegen.models import VideoModel, load_model, new_model
from drivegen.sources.clip import Clip
from drivegen.training.folder import RunFolder
from drivegen.training.loop import Loop
from drivegen.training.processes import join, on_main
from drivegen.training.settings import Recipe, Settings, fingerprint
from drivegen.training.trainer import Progress, Trainer
from drivegen.training.validation import Validation

PAPER_NAMES = {"width": "channels", "depth": "res_blocks"}


def train(dataset: Dataset | Path | str, out: Path | str, settings: Settings) -> Progress:
    """Train a model into the folder `out`, or resume the run that it holds."""
    dataset = dataset if isinstance(dataset, Dataset) else load_dataset(Path(dataset))
    clips = dataset.clips("train", settings.cameras)
    if not any(len(clip.frames) > 1 for clip in clips):
        raise DrivegenError(
            f"{dataset.folder} has no training clip of two frames or more; prepare more footage."
        )
    accelerator = join()
    torch.manual_seed(settings.seed)
    model = starting_model(settings, dataset.size, dataset.fps)
    folder = RunFolder(Path(out), make_recipe(settings, model, clips, accelerator.num_processes))

    with ExitStack() as stack:
        on_main(accelerator, lambda: stack.enter_context(sole_writer(folder.path)))
        on_main(accelerator, folder.claim)
        state = on_main(accelerator, folder.load)
        if state is None and settings.steps == 0:
            on_main(accelerator, lambda: folder.publish(model, 0, 0.0))
            return Progress()

        frames = [clip.frames for clip in clips]
        trainer = Trainer(
            model, frames, folder.recipe, accelerator, checkpointing=settings.checkpointing
        )
        if state is not None:
            trainer.restore(state)
        del state
        validation = Validation(dataset.clips("test", settings.cameras), clips)
        Loop(trainer, folder, settings, validation).finish()
        return trainer.progress


def starting_model(settings: Settings, size: int, fps: float) -> VideoModel:
    """A new model for frames of this size and rate, or `settings.init` if it suits them."""
    if fixed := {"size", "fps"} & settings.config.keys():
        raise DrivegenError(f"A model's {min(fixed)} is its dataset's; set it in `prepare`.")
    model = None if settings.init is None else load_model(settings.init)
    preset = settings.preset or (model.preset if model else "fast")
    names = PAPER_NAMES if preset == "paper" else {}
    config = {names.get(name, name): value for name, value in settings.config.items()}
    config |= {"size": size, "fps": fps}
    if model is None:
        return new_model(preset, **config)
    found = {"preset": model.preset, **asdict(model.config)}
    for name, value in {"preset": preset, **config}.items():
        if found.get(name) != value:
            remedy = "leave that option out"
            if name in ("size", "fps"):
                remedy = f"prepare the dataset with --{name} {found[name]:g}"
            raise DrivegenError(
                f"--init {settings.init} has {name} {found.get(name)}, not {value}; {remedy}."
            )
    return model


def make_recipe(
    settings: Settings, model: VideoModel, clips: Sequence[Clip], processes: int
) -> Recipe:
    init = settings.init
    if init is not None and Path(init).exists():
        init = Path(init).resolve()
    return Recipe(
        preset=model.preset,
        init=None if init is None else str(init),
        camera=sorted(set(settings.cameras)),
        dataset=fingerprint(clips),
        config=json.loads(to_json(model.config)),  # as it will read back
        seed=settings.seed,
        learning_rate=settings.learning_rate or model.learning_rate,
        batch_size=settings.batch_size or model.batch_size,
        accumulate=settings.accumulate,
        processes=processes,
    )
