import numpy as np
import pytest

from drivegen.narration import Narrator
from drivegen.sources import Clip
from tests.narration import tiny


@pytest.fixture(scope="module", autouse=True)
def full_precision():
    """Random weights leave near ties between tokens, which bf16 would break at random."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DRIVEGEN_FP32", "1")
        yield


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    return tiny.save("smolvlm", tmp_path_factory.mktemp("smolvlm"))


@pytest.fixture
def painter():
    """A narrator whose VLM reads the environment off a clip's colour."""
    return Narrator(tiny.ColourVlm())


@pytest.fixture(scope="session")
def make_clip():
    def make(frames, name="clip", **fields):
        if isinstance(frames, int):  # a still, coarse pattern of its own for each length
            cells = np.random.default_rng(frames).integers(0, 256, (1, 4, 4, 3), np.uint8)
            frames = cells.repeat(frames, 0).repeat(8, 1).repeat(8, 2)
        defaults = {"fps": 10.0, "aspect": 1.0, "source": name, "drive": name}
        return Clip(name=name, frames=frames, **defaults | fields)

    return make
