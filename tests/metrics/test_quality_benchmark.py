import numpy as np
import pytest

from benchmarks import quality
from drivegen.metrics import BASELINES


def test_an_oracle_is_perfect_and_the_windows_are_the_protocols(pan, thumbnails, tmp_path):
    clip = pan(0, 175, size=128)
    np.save(tmp_path / "long.npy", clip)
    np.save(tmp_path / "short.npy", pan(1, 76, size=128))
    footage = quality.load_footage(tmp_path)
    assert [window.start for window in footage.near] == [0, 20, 40, 60, 0, 20]
    futures = {(w.observed.tobytes(), len(w.future)): w.future for w in footage.near + footage.late}

    def oracle(observed, count):
        assert observed.base is None
        return futures[observed.tobytes(), count]

    perfect = quality.score(oracle, footage, thumbnails, tmp_path / "strips.png")
    assert (perfect.near_fvd, perfect.late_fvd) == pytest.approx((0, 0), abs=1e-6)
    assert (perfect.psnr, perfect.late_motion_ratio, perfect.replayed) == (100, 1, 0)
    frozen = quality.score(BASELINES["freeze"], footage, thumbnails)
    assert (frozen.late_motion_ratio, frozen.replayed) == (0, 1)
    assert (tmp_path / "strips.png").exists()
