import numpy as np
import pytest

from drivegen.dataset import prepare
from tests.training.toy import new_toy


def make_dataset(folder, *, seed=0, size=8, frames=12, **options):
    """Four still scenes that brighten by 5 levels a frame."""
    folder.mkdir()
    scenes = np.random.default_rng(seed).integers(0, 100, (4, 1, size, size, 3))
    for number, scene in enumerate(scenes):
        clip = scene + 5 * np.arange(frames).reshape(-1, 1, 1, 1)
        np.save(folder / f"drive{number}.npy", clip.astype(np.uint8))
    return prepare(sorted(folder.glob("*.npy")), folder / "dataset", size=size, **options).folder


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    return make_dataset(tmp_path_factory.mktemp("training") / "footage")


@pytest.fixture
def toy(monkeypatch):
    """Make every new model the toy."""
    monkeypatch.setattr("drivegen.training.start.new_model", new_toy)
