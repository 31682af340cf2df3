"""From paths to recordings: recognise each format, and name what is found."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from drivegen.errors import DrivegenError
from drivegen.progress import say
from drivegen.results import load_result
from drivegen.sources import images, prepared, public, video
from drivegen.sources.array import Array
from drivegen.sources.labels import apply_labels
from drivegen.sources.naming import Names, chosen_cameras, natural_order, uniquely_named
from drivegen.sources.prepared import Split
from drivegen.sources.public import comma, waymo_v1, waymo_v2
from drivegen.sources.recording import Recording

FEWEST_BESIDE_VIDEOS = 10  # pictures; fewer are snapshots, not a sequence


def find_recordings(
    sources: Sequence[Path],
    *,
    cameras: Sequence[str] = (),
    split: Split | None = None,
    labels: Path | None = None,
) -> list[Recording]:
    """List what `sources` hold, in a fixed order and under unique names, decoding nothing.

    `cameras` defaults to all, `split` picks from prepared datasets, and `labels` is a CSV table.
    """
    found: dict[str, Recording] = {}
    problems: list[DrivegenError] = []
    for source in sources:
        try:
            for recording in _search(Path(source), split, problems):
                found.setdefault(recording.source, recording)
        except DrivegenError as error:
            problems.append(error)
    report(problems, usable=bool(found))
    recordings = uniquely_named(apply_labels(list(found.values()), labels), Names(["report.html"]))
    return _with_cameras(recordings, cameras) if cameras else recordings


def report(problems: Sequence[DrivegenError], *, usable: bool) -> None:
    """Name what was skipped, which is an error only where nothing else is usable."""
    if not usable and len(problems) == 1:
        raise problems[0]
    for problem in problems:
        say(f"Skipped: {problem}")
    if not usable:
        raise DrivegenError("None of the sources could be read.")


def _search(source: Path, split: Split | None, problems: list[DrivegenError]) -> list[Recording]:
    if not source.exists():
        raise DrivegenError(f"{source} does not exist; check the path.")
    source = Path(os.path.abspath(source))  # noqa: PTH100 (a link keeps its own name)
    if split and not (source / prepared.MANIFEST).is_file():
        raise DrivegenError(f"--split needs a prepared dataset, and {source} is not one.")
    if source.is_file():
        if source.suffix.lower() in images.SUFFIXES:
            raise DrivegenError(f"{source} is a single picture; give the folder that holds them.")
        segment = comma.find(source.parent) if source.name == comma.VIDEO else None
        return segment or [_file(source) or video.recording(source)]
    if not source.is_dir():
        raise DrivegenError(f"{source} is neither a file nor a folder; save the footage to a file.")
    walk = _Walk(source, split)
    # drivegen's own outputs, lying among the footage that they came from, are not more footage.
    found = list(walk.footage(source)) or walk.outputs
    problems += walk.problems
    if not found and not walk.problems:
        wanted = f"{split} clips" if split else "videos, .npy clips, pictures or known dataset"
        raise DrivegenError(f"{source} holds no {wanted}.")
    return found


@dataclass
class _Walk:
    root: Path
    split: Split | None
    outputs: list[Recording] = field(default_factory=list)
    problems: list[DrivegenError] = field(default_factory=list)
    seen: set[Path] = field(default_factory=set)  # links may form a loop

    def footage(self, folder: Path) -> Iterator[Recording]:
        if folder.resolve() in self.seen:
            return
        self.seen.add(folder.resolve())
        try:
            if (outputs := _own_output(folder, self.split)) is not None:
                self.outputs += outputs
            elif (recordings := public.find(folder)) is not None:
                yield from recordings
            else:
                yield from self._loose(folder)
        except DrivegenError as error:
            self.problems.append(error)
        except OSError as error:
            self.problems.append(DrivegenError(f"Cannot read {error.filename}: {error.strerror}."))

    def _loose(self, folder: Path) -> Iterator[Recording]:
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not entry.name.startswith(".")]
        entries.sort(key=lambda entry: natural_order(entry.name))
        files = [Path(entry) for entry in entries if entry.is_file()]
        if not waymo_v2.hold_pictures([file for file in files if file.suffix == ".parquet"]):
            files = [file for file in files if file.suffix != ".parquet"]
        clips = [recording for recording in map(_file, files) if recording]
        # Files of one stem are one drive in several formats, or a video and its thumbnail.
        stems = Counter(clip.path.stem for clip in clips)
        for clip in clips:
            twinned = stems[clip.path.stem] > 1
            yield replace(clip, drive=clip.drive or clip.name) if twinned else clip
        others = [file.name for file in files if file.stem not in stems]
        for each in images.sequences(folder, others, any_names=folder == self.root and not clips):
            if not clips or len(each.pictures) >= FEWEST_BESIDE_VIDEOS:
                yield each
        for entry in entries:
            if entry.is_dir():
                yield from self.footage(Path(entry))


def _file(path: Path) -> Recording | None:
    suffix = path.suffix.lower()
    if suffix == ".npy":
        return Array(name=path.stem, path=path)
    if suffix == ".parquet":
        return waymo_v2.WaymoParquet(name=path.stem, path=path, drive=path.stem)
    if suffix == ".tfrecord":
        return waymo_v1.recording(path)
    return video.recording(path) if suffix in video.SUFFIXES else None


def _own_output(folder: Path, split: Split | None) -> list[Recording] | None:
    if (folder / prepared.MANIFEST).is_file() and (split or (folder / prepared.CLIPS).is_dir()):
        return prepared.find(folder, split)
    if (folder / "sample-0.npy").is_file() and (folder / "meta.json").is_file():
        meta = load_result(folder).meta
        sample = Array(
            name=folder.name,
            path=folder / "sample-0.npy",
            cameras=(meta.camera,),
            drive=meta.drive,
            fps=meta.fps,
            aspect=meta.aspect,
        )
        return [sample]
    return None


def _with_cameras(recordings: list[Recording], cameras: Sequence[str]) -> list[Recording]:
    wanted = chosen_cameras(cameras, [camera for each in recordings for camera in each.cameras])
    return [
        replace(recording, cameras=kept)
        for recording in recordings
        if (kept := tuple(camera for camera in recording.cameras if camera in wanted))
    ]
