import json
import re

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from drivegen.errors import DrivegenError
from drivegen.generation import SCHEMES, make_schedule
from drivegen.generation.adaptive import CANDIDATES, SKETCH, adapt, sketch

EMBEDDINGS = torch.randn(2000, 4, generator=torch.Generator().manual_seed(0))


@pytest.fixture(scope="module")
def reference(shared):
    return json.loads((shared / "reference/fdm/schedules.json").read_bytes())


def stages_of(scheme, frames, observed, window=20, per_stage=10, embed=EMBEDDINGS.__getitem__):
    schedule = make_schedule(scheme, frames, observed, window, per_stage)
    if schedule.adaptation:
        return list(adapt(schedule.stages, schedule.adaptation, observed, embed))
    return schedule.stages


def layout(case):
    return [case[key] for key in ("scheme", "frames", "observed", "window", "per_stage")]


def assert_valid(scheme, frames, observed, window, per_stage):
    known = set(range(observed))
    for stage in stages_of(scheme, frames, observed, window, per_stage):
        used = stage.given + stage.sample
        assert len(set(used)) == len(used) <= window
        assert known >= set(stage.given)
        assert stage.sample and not known & set(stage.sample)
        if known:
            assert stage.given and len(stage.sample) <= per_stage
        known.update(stage.sample)
    assert known == set(range(frames))


def test_every_schedule_of_the_original_is_matched(reference):
    embeddings = torch.tensor(reference["frame_embeddings"])
    assert len(reference["cases"]) == 52
    for case in reference["cases"]:
        stages = stages_of(*layout(case), embed=embeddings.__getitem__)
        assert [vars(stage) for stage in stages] == case["stages"], layout(case)


def test_schedules_that_the_original_gets_wrong_are_valid(reference):
    assert len(reference["cases_the_original_gets_wrong"]) == 38
    for case in reference["cases_the_original_gets_wrong"]:
        assert_valid(*layout(case))


@pytest.mark.parametrize("scheme", SCHEMES)
@settings(max_examples=40)
@given(data=st.data())
def test_any_schedule_is_valid(scheme, data):
    frames, window = data.draw(st.integers(1, 120)), data.draw(st.integers(2, 24))
    observed = data.draw(st.integers(0, frames - 1))
    assert_valid(scheme, frames, observed, window, data.draw(st.integers(1, window - 1)))


@pytest.mark.parametrize("scheme", [name for name in SCHEMES if "adaptive" not in name])
def test_ten_thousand_frames_are_valid(scheme):
    assert_valid(scheme, 10_000, 40, 20, 10)


@pytest.mark.parametrize("scheme", [name for name in SCHEMES if "adaptive" in name])
def test_adaptive_schemes_embed_each_frame_once_and_compare_a_bounded_number(scheme, monkeypatch):
    embedded, compared, stack = [], [], torch.stack

    def embed(indices):
        embedded.extend(indices)
        return EMBEDDINGS[indices]

    monkeypatch.setattr(torch, "stack", lambda rows: compared.append(len(rows)) or stack(rows))
    stages_of(scheme, 1500, 40, embed=embed)
    assert len(set(embedded)) == len(embedded) >= 1490
    assert CANDIDATES <= max(compared) <= CANDIDATES + 20


def test_the_sketch_keeps_distances():
    points = torch.rand(6, 20 * SKETCH + 5, generator=torch.Generator().manual_seed(0))
    ratio = torch.pdist(sketch(points)).square() / torch.pdist(points).square()
    assert (ratio - 1).abs().max() < 0.04


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        ([([0], [2]), ([3], [])], "Stage 2 .* samples nothing"),
        ([([0, 1], [2, 3])], "uses 4 frames"),
        ([([0], [4])], "names frame 4"),
        ([([3], [2])], "is given frame 3"),
        ([([0], [1])], "samples frame 1"),
        ([([0], [2, 2])], "names a frame twice"),
        ([([0], [3])], "never samples frame 2"),
    ],
)
def test_a_faulty_file_of_stages_is_refused(tmp_path, stages, message):
    path = tmp_path / "stages.json"
    path.write_text(json.dumps({"stages": [{"given": g, "sample": s} for g, s in stages]}))
    with pytest.raises(DrivegenError, match=re.compile(message)):
        make_schedule(str(path), frames=4, observed=2, window=3)
