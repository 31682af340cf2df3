import itertools
import json
from dataclasses import replace
from unittest.mock import ANY

import av
import numpy as np
import pytest

from drivegen.errors import DrivegenError
from drivegen.generation import Settings, generate, make_plan, predict, prediction
from drivegen.sources import Clip

SETTINGS = Settings(observe=4, frames=12, controls=make_plan(speed=1.5))


@pytest.fixture
def clip(counting):
    def make(name="a", count=20, blue=0):
        frames = counting(count, blue)
        return Clip(name=name, frames=frames, fps=10.0, aspect=2.0, source=name, drive=name)

    return make


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_the_files_of_the_contract(counter, clip, tmp_path):
    (result,) = generate([clip()], tmp_path, counter, replace(SETTINGS, samples=2))
    assert sorted(file.name for file in (tmp_path / "a").iterdir()) == [
        "meta.json", "real.npy", "sample-0.mp4", "sample-0.npy", "sample-1.mp4", "sample-1.npy"
    ]  # fmt: skip
    assert np.array_equal(result.real(), clip().frames[:12])
    for sample in (0, 1):
        assert np.array_equal(
            result.sample(sample), predict(counter, clip().frames, SETTINGS, sample)
        )
    assert result.meta.stages == [{"given": [0, 1, 2, 3], "sample": list(range(4, 12))}]
    assert result.meta.settings["controls"]["cues"][0]["speed"] == 1.5


def test_a_short_source_is_used_whole(counter, clip, tmp_path, capsys):
    (result,) = generate([clip(count=3)], tmp_path, counter, SETTINGS)
    assert (result.meta.observed, len(result.real()), len(result.sample())) == (3, 3, 12)
    assert "only 3 of the 4" in result.meta.notes[0]
    assert result.meta.notes[0] in capsys.readouterr().err


@pytest.mark.parametrize("lost", ["meta.json", "sample-0.npy", "sample-0.mp4", "real.npy"])
def test_a_second_run_does_only_what_is_unfinished(counter, clip, tmp_path, lost):
    clips = [clip("a"), clip("b", blue=1)]
    generate(clips, tmp_path, counter, SETTINGS)
    before = contents(tmp_path)
    (tmp_path / "b" / lost).unlink()
    counter.batches.clear()
    assert len(generate(clips, tmp_path, counter, SETTINGS)) == 2
    assert counter.batches == [1]
    encoded_again = {tmp_path / "b/sample-0.mp4": ANY}  # x264's bytes vary from run to run
    assert contents(tmp_path) == before | encoded_again


def test_a_second_run_mends_a_cut_off_sample_and_clears_up(counter, clip, tmp_path):
    (result,) = generate([clip()], tmp_path, counter, SETTINGS)
    sample, leftover = result.folder / "sample-0.npy", result.folder / ".partial-0.npy"
    whole = sample.read_bytes()
    for file in (sample, leftover):
        file.write_bytes(whole[:1000])
    generate([clip()], tmp_path, counter, SETTINGS)
    assert sample.read_bytes() == whole and not leftover.exists()


def test_two_jobs_cannot_write_one_folder_at_once(counter, clip, tmp_path):
    def clips():
        with pytest.raises(DrivegenError, match="already working"):
            generate([clip()], tmp_path, counter, replace(SETTINGS, seed=1))
        yield clip()

    (result,) = generate(clips(), tmp_path, counter, SETTINGS, names=["a"])
    assert result.meta.settings["seed"] == 0
    assert list(tmp_path.iterdir()) == [result.folder]


def test_a_sliver_of_a_source_still_gets_a_video(counter, clip, tmp_path):
    (result,) = generate([replace(clip(), aspect=4096.0)], tmp_path, counter, SETTINGS)
    with av.open(result.folder / "sample-0.mp4") as video:
        assert next(video.decode()).width == 8 * 16


def test_other_results_are_refused_and_kept(counter, clip, tmp_path):
    generate([clip()], tmp_path, counter, SETTINGS)
    before = contents(tmp_path)

    def refuse(message, clips, **changes):
        with pytest.raises(DrivegenError, match=f"already holds other results .*{message}"):
            generate(clips, tmp_path, counter, replace(SETTINGS, **changes))
        assert contents(tmp_path) == before

    refuse("seed 0, not 1", [clip("new"), clip()], seed=1)
    refuse("controls", [clip()], controls=None)
    refuse("not among these sources", [clip("b")])
    refuse("other than", [clip(blue=1)])
    counter.weight.data += 1
    refuse("weights", [clip()])


def test_an_edited_file_of_stages_is_another_job(counter, clip, tmp_path):
    def run(given):
        path = tmp_path / "stages.json"
        path.write_text(json.dumps({"stages": [{"given": given, "sample": [4]}]}))
        generate(
            [clip()], tmp_path / "out", counter, Settings(scheme=str(path), observe=4, frames=5)
        )

    run([3])
    with pytest.raises(DrivegenError, match="other results"):
        run([2, 3])


def test_samples_that_are_not_ours_are_kept(counter, clip, tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/sample-0.mp4").write_bytes(b"mine")
    with pytest.raises(DrivegenError, match="other results"):
        generate([clip()], tmp_path, counter, SETTINGS)
    assert contents(tmp_path) == {tmp_path / "a/sample-0.mp4": b"mine"}


def test_clips_with_nothing_observed_differ(counter, clip, tmp_path):
    a, b = generate([clip("a"), clip("b")], tmp_path, counter, replace(SETTINGS, observe=0))
    assert not np.array_equal(a.sample(), b.sample())


def test_a_long_job_says_how_long_it_will_take(counter, clip, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(prediction, "perf_counter", itertools.count(step=3).__next__)
    generate([clip("a"), clip("b")], tmp_path, counter, Settings(observe=4, frames=24, steps=50))
    assert capsys.readouterr().err.count("about 0:10:00") == 1  # 2 clips × 2 stages × 50 × 3 s
