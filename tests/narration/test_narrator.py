import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivegen.errors import UnavailableError
from drivegen.narration import FIELDS, Example, Narrator, load_narrator
from drivegen.narration.prose import first_sentences
from drivegen.narration.questions import QUESTIONS, Correction
from drivegen.sources.rendered import render_drive
from tests.narration.tiny import ColourVlm, painted


def test_a_long_clip_gets_a_timeline_and_is_summed_up_by_its_commonest_scene(painter, make_clip):
    (told,) = painter.narrate([make_clip(painted("highway", "city", "city"), fps=2)])
    assert [(each.start, each.end, each.environment) for each in told.timeline] == [
        (0, 4.5, "highway"),
        (4.5, 9, "city"),
        (9, 13.5, "city"),
    ]
    assert told.narration == "The front-left camera shows a city street at dusk, with green paint."
    assert told.advice == "While stopped on a city street at dusk, the driver should take care."
    assert told.confidence["environment"] == pytest.approx(2 / 3, abs=0.02)
    assert {name for name, basis in told.basis.items() if basis == "measured"} == {"motion", "pace"}
    assert told.confidence.keys() == told.basis.keys() == FIELDS.keys()


def test_clips_of_unequal_length_are_narrated_together_as_they_are_alone(tiny_folder, make_clip):
    narrator = load_narrator(tiny_folder)
    clips = [make_clip(length, f"of-{length}", fps=2) for length in (1, 15, 4)]
    together = narrator.narrate(clips)
    assert together == [Narrator(narrator.vlm).narrate([clip])[0] for clip in clips]
    assert [len(each.timeline) for each in together] == [0, 2, 0]
    assert together[0].motion is None  # one frame shows none


def test_examples_never_come_from_the_drive_being_narrated(make_clip):
    examples = [Example(make_clip(3, name), name) for name in "abc"]
    clips = [
        make_clip(3, "x"),
        make_clip(3, "y"),
        make_clip(3, "later", drive="a"),
        make_clip(3, "renamed", source="b"),
    ]
    narrator = Narrator(ColourVlm(), examples, shots=2)
    told = narrator.narrate(clips)
    assert narrator.vlm.lessons == [["a", "b"], ["b", "c"], ["a", "c"]]
    assert all(each.narration.endswith("paint.") and len(each.narration) < 13 for each in told)


def test_examples_leave_a_chat_models_closed_fields_as_they_are(make_clip, tiny_folder):
    folder, clip = tiny_folder, make_clip(3)
    examples = [Example(make_clip(5, "other"), "A city street at night.")]
    alone, shown = (load_narrator(folder, examples=e).narrate([clip])[0] for e in ((), examples))
    assert (shown.values(), shown.confidence) == (alone.values(), alone.confidence)


def test_a_blank_clip_is_pointed_out(painter, make_clip, capsys):
    painter.narrate([make_clip(np.zeros((2, 8, 8, 3), np.uint8), "black"), make_clip(2)])
    assert capsys.readouterr().err == "black: The picture is blank, so its narration is invented.\n"


def test_every_answer_is_a_value_of_its_field():
    assert all(set(question.answers) <= set(FIELDS[name]) for name, question in QUESTIONS.items())


def test_a_correction_is_bayes_rule():
    posterior = Correction(bias=tuple(np.log([1, 4]))).probabilities(np.log([[0.02, 0.01]]))
    np.testing.assert_allclose(posterior, [[1 / 3, 2 / 3]])


@pytest.mark.parametrize(
    ("raw", "clean"),
    [
        (" A car.\nA bus. A van.", "A car. A bus."),
        ("A car. And then a", "A car."),
        ("A road, with a bus, and a", "A road, with a bus."),
        ("Keep 1.5 m away", "Keep 1.5 m away."),
        ("\x1b[2Jok.", "[2Jok."),
        (" \n", ""),
    ],
)
def test_raw_output_becomes_whole_sentences(raw, clean):
    assert first_sentences(raw, 2) == clean


@given(st.text())
def test_any_output_becomes_one_printable_line(text):
    assert first_sentences(text, 1).isprintable()


def test_the_default_vlm_tells_a_city_by_day_from_a_country_road_at_night(missing, monkeypatch):
    monkeypatch.delenv("DRIVEGEN_FP32")
    try:
        narrator = load_narrator()
    except UnavailableError as error:
        missing(str(error))
    assert narrator.corrections["environment"] != Correction()  # the shipped fit is found
    clips = [
        render_drive(3, frames=10, environment=place, time_of_day=time, weather="clear").clip
        for place, time in (("city", "day"), ("rural", "night"))
    ]
    day, night = narrator.narrate(clips)
    assert day.narration.startswith("The front camera shows a city street during the day, with ")
    assert night.time_of_day == "night"
    assert " at night, the driver should " in night.advice
