"""In-context examples: clips with their sentences, from a table or from a labelled dataset."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from drivegen.errors import DrivegenError
from drivegen.narration.measured import MOMENT
from drivegen.narration.questions import PLACES, TIMES, opening
from drivegen.sources import Clip, Reading, find_recordings, read_recordings
from drivegen.tables import read_table

SHOTS = 4  # drawn from a dataset, unless the caller says otherwise
MOST = 256  # rows of a table; the paper's model was tuned with 16
TABLES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson")
CLIP_COLUMNS = ("clip", "file", "video", "path")
SENTENCE_COLUMNS = ("sentence", "narration", "caption", "text")


@dataclass(frozen=True)
class Example:
    clip: Clip
    sentence: str

    def gives_away(self, clip: Clip) -> bool:
        return self.clip.drive == clip.drive or self.clip.source == clip.source


def read_examples(table: Path, size: int = 128) -> list[Example]:
    """The rows of a CSV or JSON Lines file: `clip` (from the file's folder) and `sentence`.

    `drive` and `camera` are optional. Only the first moment of each clip is decoded.
    """
    rows = read_table(table, CLIP_COLUMNS)
    if not 0 < len(rows) <= MOST:
        raise DrivegenError(f"{table} holds {len(rows)} examples; give from 1 to {MOST}.")
    examples = []
    for place, row in rows:
        try:
            examples.append(_read_row(row, table.parent, size))
        except DrivegenError as error:
            raise DrivegenError(f"{table}, {place}: {error}") from error
    return examples


def draw_examples(dataset: Path, shots: int = SHOTS, size: int = 128) -> list[Example]:
    """Varied clips of a labelled source, each of another drive and worded from its labels.

    There is one more than `shots`, to stand in for whichever drive is being narrated.
    """
    recordings = find_recordings([dataset])
    # Some formats give their labels only once decoded, so choose among a spread of the recordings.
    recordings = [each for each in recordings if _facts(each.labels)] or recordings
    spread = recordings[:: max(len(recordings) // (4 * (shots + 1)), 1)]
    sampled = []
    for index, each in enumerate(spread):
        # The cameras take turns beside the first, as a file may lack some of its format's.
        cameras = dict.fromkeys([each.cameras[index % len(each.cameras)], each.cameras[0]])
        sampled.append(replace(each, cameras=tuple(cameras)))
    candidates = [
        (clip, facts | {"camera": clip.camera})
        for clip in read_recordings(sampled, _first_moment(size))
        if (facts := _facts(clip.labels))
    ]
    if not candidates:
        raise DrivegenError(
            f"{dataset} has no environment or time_of_day labels to word examples from; "
            "give --examples a table of clips and sentences."
        )
    examples: list[Example] = []
    shown: Counter[tuple[str, str]] = Counter()
    while candidates and len(examples) <= shots:
        clip, facts = min(candidates, key=lambda each: sum(shown[f] for f in each[1].items()))
        shown.update(facts.items())
        examples.append(Example(clip, opening(facts) + "."))
        candidates = [each for each in candidates if each[0].drive != clip.drive]
    return examples


def _read_row(row: dict[str, Any], folder: Path, size: int) -> Example:
    file, sentence = _cell(row, CLIP_COLUMNS), _cell(row, SENTENCE_COLUMNS)
    if not file or not sentence:
        raise DrivegenError(f"there is no {'sentence' if file else 'clip'}; every row needs one.")
    camera = _cell(row, ["camera"])
    found = find_recordings([folder / file.replace("\\", "/")])
    cameras = [(each, name) for each in found for name in each.cameras]
    if len(cameras) > 1:
        cameras = [(each, name) for each, name in cameras if name == camera.lower()]
    if len(cameras) != 1:
        raise DrivegenError(f"{file} holds several clips; name one, or add its `camera`.")
    recording, camera = cameras[0]
    drive = _cell(row, ["drive"]) or recording.drive
    clip = replace(recording, cameras=(camera,), drive=drive).read(_first_moment(size))[0]
    return Example(clip, " ".join(sentence.split()))


def _cell(row: dict[str, Any], names: Collection[str]) -> str:
    return next((str(row[name]).strip() for name in names if row.get(name) not in (None, "")), "")


def _facts(labels: dict[str, str]) -> dict[str, str]:
    """The labels that a sentence can be made from."""
    return {
        name: value
        for name, known in (("environment", PLACES), ("time_of_day", TIMES))
        if (value := labels.get(name, "").lower()) in known
    }


def _first_moment(size: int) -> Reading:
    return Reading(size=size, frames=round(MOMENT * Reading.fps))
