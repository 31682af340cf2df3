"""What each released format stored still opens, whole. Never rewrite these folders; add one."""

from pathlib import Path

import numpy as np
import pytest

from drivegen import metrics
from drivegen.dataset import load_dataset
from drivegen.generation import Settings, predict
from drivegen.models import load_model
from drivegen.results import load_results

pytestmark = pytest.mark.parametrize("stored", [Path(__file__).parent / "1"], ids=["1"])


def test_dataset_and_results_open(stored):
    dataset = load_dataset(stored / "dataset")
    clips = {clip.name: clip for split in ("train", "test") for clip in dataset.clips(split)}
    assert {name: clip.frames.shape for name, clip in clips.items()} == {
        "drive-0": (4, 32, 32, 3),
        "drive-1": (4, 32, 32, 3),
    }
    (result,) = load_results(stored / "results")
    assert (result.meta.observed, result.meta.frames, len(result.sample())) == (3, 5, 5)
    assert np.array_equal(result.real(), clips["drive-0"].frames)


def test_the_model_still_gives_its_stored_sample(stored):
    (result,) = load_results(stored / "results")
    again = predict(load_model(stored / "model"), result.real(), Settings(observe=3, frames=5))
    assert metrics.psnr(result.sample(), again).min() > 38  # precision differs between machines
