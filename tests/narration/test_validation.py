import json

import numpy as np
import pytest

from drivegen import narration
from drivegen.files import write_json
from drivegen.narration import predicted_clip, validate
from drivegen.narration.records import Accuracy, Agreement
from drivegen.narration.validation import balanced_accuracy
from drivegen.results import Meta, load_results
from tests.narration.tiny import painted


def write_result(folder, real, predicted, drive=None):
    """A result that observed a residential street, and whose futures are painted as named."""
    folder.mkdir(parents=True)
    np.save(folder / "real.npy", painted("residential", *real))
    np.save(folder / "sample-0.npy", painted("residential", *predicted))
    meta = Meta(
        source=folder.name,
        start=0,
        drive=drive or folder.name,
        camera="front",
        labels={"environment": real[0]} if real else {},
        fps=2,
        aspect=1,
        observed=9,
        frames=9 * (1 + len(predicted)),
        samples=1,
        settings={},
        stages=[],
    )
    write_json(folder / "meta.json", meta)


@pytest.fixture
def out(tmp_path):
    write_result(tmp_path / "a", ["city"] * 3, ["city", "city", "highway"], drive="town")
    write_result(tmp_path / "b", ["city"], ["city", "highway", "highway"], drive="town")
    write_result(tmp_path / "c", ["highway"], ["city"])
    write_result(tmp_path / "d", ["city"], ["city"])
    write_result(tmp_path / "e", [], ["highway"])
    return tmp_path


def test_agreement_controls_and_accuracy_have_their_known_values(out, painter):
    found = validate(load_results(out), painter)
    assert found.clips == 4
    assert found.notes == ["1 of 5 clips have no real future to compare with."]
    # Of the other drives' futures, a and b match one in two, c none, and d two in three.
    chance = pytest.approx((1 / 2 + 1 / 2 + 0 + 2 / 3) / 4)
    assert found.agreement["environment"] == Agreement(4, 0.75, blank=0, other_clip=chance)
    assert found.accuracy["environment"] == Accuracy(4, classes=2, real=1, prediction=0.5)
    assert "weather" not in found.accuracy
    by_time = [(p.start, p.end, p.agreement["environment"]) for p in found.by_time]
    assert [(start, end, each.count, each.prediction) for start, end, each in by_time] == [
        (0, 4.5, 4, 0.75),
        (4.5, 9, 1, 1),
        (9, 13.5, 1, 0),
    ]
    assert by_time[1][2].other_clip is None


def test_nothing_to_compare_is_said_and_not_scored(out, painter):
    found = validate(load_results(out)[-1:], painter)
    assert (found.clips, found.agreement, found.by_time, found.accuracy) == (0, {}, [], {})


def test_what_was_narrated_is_not_watched_again(out, painter):
    results = load_results(out)[:1]
    painter.narrate(map(predicted_clip, results))
    before = painter.vlm.watched
    validate(results, painter)
    assert painter.vlm.watched == before + 1  # the blank


def test_a_constant_answer_scores_one_over_the_classes():
    assert balanced_accuracy(["city"] * 9 + ["rural"], ["city"] * 10) == 0.5


def test_the_command_narrates_predicted_frames_alone(out, cli, painter, monkeypatch):
    monkeypatch.setattr(narration, "load_narrator", lambda *_, **__: painter)
    document = json.loads(cli("narrate", out, "--validate", "--json").stdout)
    assert [(clip["name"], clip["environment"], clip["end"]) for clip in document["clips"]] == [
        ("a", "city", 13.5),
        ("b", "highway", 13.5),
        ("c", "city", 4.5),
        ("d", "city", 4.5),
        ("e", "highway", 4.5),
    ]
    assert document["validation"]["agreement"]["environment"]["prediction"] == 0.75
    shown = " ".join(cli("narrate", out, "--validate").stdout.split())
    assert "environment 75% 0% 42%" in shown
    assert "residential" not in shown
