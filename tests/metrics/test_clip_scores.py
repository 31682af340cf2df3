import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from drivegen.metrics import BASELINES, motion, motion_ratio, psnr, replayed, ssim


def test_psnr_and_ssim_match_scikit_image(pan):
    first, second = pan(0, 3), pan(0, 4)[1:]
    wang = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 2}
    pairs = list(zip(first, second, strict=True))
    assert psnr(first, second) == pytest.approx([peak_signal_noise_ratio(*p) for p in pairs])
    expected = [structural_similarity(*pair, **wang) for pair in pairs]
    assert ssim(first, second) == pytest.approx(expected, abs=1e-4)


def test_equal_frames_score_the_finite_best(pan):
    assert psnr(pan(0, 2), pan(0, 2)).tolist() == [100, 100]
    assert ssim(pan(0, 2), pan(0, 2)) == pytest.approx(1)


def test_motion_is_pixels_a_frame_and_shake_does_not_count(pan):
    clip = pan(0, 9, size=64, speed=2)
    assert motion(clip) == pytest.approx(2, rel=0.1)
    assert motion(clip[np.arange(9) % 2]) < 0.2
    assert motion_ratio(clip, pan(0, 9, size=64, speed=1)) == pytest.approx(0.5, rel=0.1)


def test_no_motion_ratio_without_real_motion(pan):
    clip = pan(0, 5)
    assert motion_ratio(BASELINES["freeze"](clip, 5), clip) is None
    assert motion_ratio(clip[:1], clip[:1]) is None


def test_replayed(pan):
    clip = pan(0, 120, speed=3)
    observed, future = clip[:20], clip[20:]
    loop = BASELINES["replay"](observed, 100)
    assert replayed(observed, future) == 0
    assert replayed(observed, BASELINES["freeze"](observed, 100)) == 1
    assert replayed(observed, loop // 2) == 1  # darkening does not hide it
    assert replayed(observed, np.concatenate([future[:70], loop[:30]])) == 0.5


def test_flow_baseline_continues_a_pan(pan):
    clip = pan(0, 11, size=64)
    flow, freeze = (BASELINES[name](clip[:8], 3) for name in ("flow", "freeze"))
    inner = np.s_[:, :, :56]  # new scenery enters on the right
    assert psnr(flow[inner], clip[8:][inner]).min() > 35 > psnr(freeze, clip[8:]).max()
