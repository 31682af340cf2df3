import pytest

from drivegen.errors import DrivegenError
from drivegen.generation.controls import Cue, Plan, make_plan
from drivegen.models import Control

CUES = (Cue(0, -0.5, None), Cue(1.5, 0.25, 0))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("plain.csv", "time,steer,speed\n0,-0.5,\n1.5,0.25,0\n"),
        ("excel.csv", "\ufeffTime;Steer;Speed;\r\n0;-0,5;;\r\n;;;\r\n1,5;0,25;0;\r\n"),
        ("titled.csv", 'Lane change\n\n"speed", "steer", "time"\n,−0.5,0\n0,0.25,1.5'),
        ("tabs.tsv", "time\tsteer\tspeed\n0\t-0.5\n1.5\t0.25\t0\n"),
        ("list.json", '[{"time": 0, "steer": -0.5}, {"time": 1.5, "steer": 0.25, "speed": 0}]'),
        (
            "lines.jsonl",
            '{"time":0,"steer":-0.5,"speed":null}\n{"time":1.5,"steer":0.25,"speed":0}',
        ),
    ],
)
def test_a_plan_reads_the_same_however_it_was_saved(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert make_plan(file=tmp_path / name) == Plan(CUES)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "time,steer\n0,0\n1,1.5", "line 3: steer must be from -1 to 1"),
        ("a.csv", "time,speed\n0,nan", "line 2: speed must be from 0 to 3"),
        ("a.csv", "time,steer\n0,left", "line 2: steer must be a number"),
        ("a.csv", "time,steer\n1,0\n1,1", "line 3: time 1 must come after 1"),
        ("a.csv", "time,steer\n,0", "line 2: time is missing"),
        ("a.csv", "time,steer\n0,0,5", "line 2: more cells"),
        ("a.csv", "time;steer\n1,000;0", "line 2: time 1,000 could be read in two ways"),
        ("a.csv", "time,steering\n0,1", "'steering' is not one of the columns"),
        ("a.csv", "time,steer,steer\n0,1,0", "two columns named steer"),
        ("a.csv", "0,0.5", "no header"),
        ("a.csv", "time,steer\n", "no rows"),
        ("a.json", '[{"time": 0}, {"time": 1, "steer": true}]', "row 2: steer must be a number"),
        ("a.json", '[{"time": 0},\n3]', "row 2: expected an object"),
        ("a.json", '[{"time": 0},\n', "line 2"),
    ],
)
def test_a_malformed_plan_names_the_row(tmp_path, name, text, message):
    (tmp_path / name).write_text(text, encoding="utf-8")
    with pytest.raises(DrivegenError, match=message):
        make_plan(file=tmp_path / name)


def test_options_are_checked_by_name(tmp_path):
    assert make_plan() is None
    with pytest.raises(DrivegenError, match="--steer must be from -1 to 1, not 2"):
        make_plan(steer=2)
    with pytest.raises(DrivegenError, match="--plan"):
        make_plan(speed=1, file=tmp_path / "plan.csv")


def test_each_cue_holds_until_the_next():
    control = Plan((Cue(0.3, 1), Cue(0.7, None, 0))).by_frame(observed=40, fps=10)
    expected = [Control()] * 3 + [Control(1)] * 4 + [Control(None, 0)] * 3
    assert [control(index) for index in range(40, 50)] == expected
