import json
import tracemalloc

import numpy as np
import pytest
import torch

from drivegen.errors import UnavailableError
from drivegen.generation import SCHEMES, Settings, make_plan, predict, prediction
from drivegen.generation.adaptive import lpips_embedder
from drivegen.models import Control
from drivegen.perceptual import load_lpips
from drivegen.tensors import to_tensor


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("observe", [0, 40])
def test_every_stage_is_given_the_right_finished_frames(
    counter, counting, scheme, observe, monkeypatch
):
    def by_colour(video, device):
        def embed(indices):
            assert video[indices, 0, 0, 0].tolist() == indices
            return torch.tensor(video[indices, 0, 0], dtype=torch.float32)

        return embed

    monkeypatch.setattr(prediction, "lpips_embedder", by_colour)
    video = predict(counter, counting(observe), Settings(scheme=scheme, observe=observe))
    assert video[:, 0, 0, 0].tolist() == list(range(175))


def test_the_real_future_is_never_read(counter, counting):
    first, second = counting(60), counting(60)
    second[40:] = 99
    assert np.array_equal(predict(counter, first, Settings()), predict(counter, second, Settings()))


def test_each_seed_sample_and_clip_has_its_own_noise(counter, counting):
    def seed_of(seed=0, sample=0, blue=0):
        predict(counter, counting(40, blue), Settings(frames=41, seed=seed), sample)
        return counter.options.seed

    assert seed_of() == seed_of()
    assert len({seed_of(), seed_of(seed=1), seed_of(sample=1), seed_of(blue=1)}) == 4


def test_controls_start_after_the_observed_frames(counter, counting):
    predict(counter, counting(5), Settings(frames=45, controls=make_plan(steer=0.5)))
    assert [counter.options.controls(n) for n in (4, 5)] == [Control(), Control(steer=0.5)]


def test_independent_stages_are_sampled_together(counter, counting, tmp_path):
    stages = [([0], [2, 4, 6]), ([0, 2], [1]), ([2, 4], [3]), ([1, 3], [7]), ([4, 6], [5])]
    path = tmp_path / "stages.json"
    path.write_text(json.dumps({"stages": [{"given": g, "sample": s} for g, s in stages]}))
    video = predict(counter, counting(1), Settings(scheme=str(path), observe=1, frames=8))
    assert video[:, 0, 0, 0].tolist() == list(range(8))
    assert counter.batches == [1, 2, 2]


def test_a_long_video_holds_little_but_itself(counter, counting):
    tracemalloc.start()
    video = predict(counter, counting(40), Settings(scheme="hierarchy-3", frames=5000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(video[..., 0], counting(5000)[..., 0])
    assert peak - video.nbytes < 400 * len(video)  # indices; a 128 px frame is 49,152 bytes


def test_adaptive_distances_are_lpips(missing):
    try:
        lpips = load_lpips()
    except UnavailableError as error:
        missing(str(error))
    video = np.random.default_rng(0).integers(256, size=(5, 32, 32, 3), dtype=np.uint8)
    video[1], video[2] = video[0] // 2, np.roll(video[0], 1, axis=0)
    points = lpips_embedder(video, torch.device("cpu"))(list(range(5)))
    exact = lpips.distances(to_tensor(video[[0] * 4]), to_tensor(video[1:]))
    np.testing.assert_allclose((points[1:] - points[0]).square().sum(1), exact, rtol=0.05)
