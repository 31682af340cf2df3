import cv2
import numpy as np
import pytest
import torch
from torch.nn import functional as F

from drivegen import metrics
from drivegen.errors import UnavailableError
from drivegen.files import write_json
from drivegen.metrics.records import Network
from drivegen.results import Meta
from tools.build_i3d import stand_in


@pytest.fixture(scope="session")
def i3d_file(missing):
    try:
        return stand_in()
    except UnavailableError as error:
        missing(str(error))


@pytest.fixture(scope="session")
def reference(shared):
    return np.load(shared / "reference" / "i3d" / "reference.npz")


@pytest.fixture
def offline(monkeypatch):
    def refuse(repo, filename):
        raise UnavailableError(f"{repo} could not be downloaded.")

    for module in ("metrics.i3d", "metrics.vjepa", "perceptual"):
        monkeypatch.setattr(f"drivegen.{module}.fetch_file", refuse)


@pytest.fixture(scope="session")
def pan():
    """A seeded texture that slides left by `speed` pixels a frame."""

    def make(seed, frames, size=32, speed=1):
        noise = np.random.default_rng(seed).random((size, size + speed * frames, 3))
        texture = cv2.normalize(cv2.GaussianBlur(noise, (0, 0), 2), None, 20, 235, cv2.NORM_MINMAX)
        return np.stack([texture[:, t * speed :][:, :size] for t in range(frames)]).astype(np.uint8)

    return make


@pytest.fixture
def write_run(tmp_path):
    """Lay clips out as `generate` does. `predict(real future, sample)` makes each future."""

    def write(name, clips, predict=lambda future, sample: future, *, observed=8, samples=1, **meta):
        frames = max(map(len, clips))
        for index, real in enumerate(clips):
            folder = tmp_path / name / f"clip{index}"
            folder.mkdir(parents=True)
            np.save(folder / "real.npy", real)
            whole = np.resize(real, (frames, *real.shape[1:]))
            for n in range(samples):
                sample = np.concatenate([whole[:observed], predict(whole[observed:], n)])
                np.save(folder / f"sample-{n}.npy", sample)
            fields = {"source": "", "start": 0, "drive": str(index), "camera": "front", "fps": 10}
            fields |= {"aspect": 1, "settings": {}, "stages": [], "samples": samples, **meta}
            seen = min(observed, len(real))
            write_json(folder / "meta.json", Meta(observed=seen, frames=frames, **fields))
        return tmp_path / name

    return write


@pytest.fixture
def thumbnails():
    """In place of I3D, the mean picture at 2×2. `.forward.seen` lists clip lengths."""
    seen = []

    def forward(videos):
        seen.extend(len(video) for video in videos)
        return 50 * F.adaptive_avg_pool2d(videos.mean(1), 2).flatten(1)

    extractor = metrics.FeatureExtractor(
        network=Network(name="i3d", weights="test", sha256="thumbnails", precision="float32"),
        forward=forward,
        device=torch.device("cpu"),
        size=8,
        shortest=9,
    )
    forward.seen = seen
    return extractor
