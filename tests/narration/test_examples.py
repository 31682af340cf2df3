import numpy as np
import pytest

from drivegen.errors import DrivegenError
from drivegen.narration import draw_examples, read_examples
from tools.waymo_files import Segment, write_parquet

SENTENCE = 'A café, "busy"; at night.'
QUOTED = '"A café, ""busy""; at night."'


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "clips").mkdir()
    for index in range(6):
        np.save(tmp_path / "clips" / f"{index}.npy", np.full((60, 8, 8, 3), index, np.uint8))
    return tmp_path


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("plain.csv", f"clip,sentence\nclips/1.npy,{QUOTED}\n"),
        ("excel.csv", f"\ufeffExamples;\r\n;\r\nSentence;Clip\r\n{QUOTED};clips\\1.npy\r\n;\r\n"),
        ("wrapped.tsv", "video\tcaption\n clips/1.npy \t" + QUOTED.replace(" at", "\nat")),
        ("rows.jsonl", '\n{"file": "clips/1.npy", "narration": "A café, \\"busy\\"; at night."}\n'),
    ],
)
def test_tables_as_people_save_them(folder, name, text):
    (folder / name).write_bytes(text.encode())
    (example,) = read_examples(folder / name, size=8)
    assert example.sentence == SENTENCE
    np.testing.assert_array_equal(example.clip.frames, np.ones((45, 8, 8, 3)))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("clips/1.npy,\n", "line 2: there is no sentence"),
        (",A road.\n", "line 2: there is no clip"),
        ("clips/1.npy,A road.\nclips/9.npy,A road.\n", r"line 3: .*9\.npy does not exist"),
        ("clips,A road.\n", "line 2: clips holds several clips"),
        ("clips/1.npy,A road, wet.\n", "line 2: more cells"),
        ("", "holds 0 examples"),
    ],
)
def test_a_bad_row_is_named(folder, rows, message):
    (folder / "examples.csv").write_text("clip,sentence\n" + rows)
    with pytest.raises(DrivegenError, match=message):
        read_examples(folder / "examples.csv")


def test_a_dataset_gives_varied_examples_from_different_drives(folder):
    with pytest.raises(DrivegenError, match="no environment or time_of_day labels"):
        draw_examples(folder, size=8)
    rows = ["a,city,day", "b,city,day", "a,rural,night", "c,highway,night", "d,,dusk", "e,,"]
    lines = [f"clips/{index}.npy,{row}\n" for index, row in enumerate(rows)]
    (folder / "manifest.csv").write_text("file,drive,environment,time_of_day\n" + "".join(lines))
    assert [(each.clip.drive, each.sentence) for each in draw_examples(folder, 2, size=8)] == [
        ("a", "The front camera shows a city street during the day."),
        ("c", "The front camera shows a highway at night."),
        ("d", "The front camera shows a road at dusk."),
    ]


def test_waymo_files_that_lack_cameras_still_give_an_example_each(tmp_path):
    cameras = dict.fromkeys(["front", "front-left"], np.zeros((3, 16, 16, 3), np.uint8))
    for name, time in zip("abcd", ["Day", "Day", "Night", "Dawn/Dusk"], strict=True):
        write_parquet(tmp_path / "training", Segment(name, cameras, time_of_day=time))
    assert {each.clip.drive: each.sentence for each in draw_examples(tmp_path, 3, size=8)} == {
        "a": "The front camera shows a road during the day.",
        "b": "The front-left camera shows a road during the day.",
        "c": "The front camera shows a road at night.",
        "d": "The front camera shows a road at dusk.",
    }
