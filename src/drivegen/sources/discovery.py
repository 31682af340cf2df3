"""From paths to recordings: recognise each format, and name what is found."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from drivegen.errors import DrivegenError
from drivegen.progress import say
from drivegen.results import load_result
from drivegen.sources import images, prepared, public, video
from drivegen.sources.array import Array
from drivegen.sources.labels import apply_labels, chosen_cameras
from drivegen.sources.prepared import Split
from drivegen.sources.public import comma, waymo_v1, waymo_v2
from drivegen.sources.recording import Recording

UNSAFE = re.compile(r'[\x00-\x1f\x7f\ud800-\udfff<>:"/\\|?*]|^\.|[. ]$|@(?=part\d+$)')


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
    recordings = uniquely_named(apply_labels(list(found.values()), labels), {"report.html"})
    return _with_cameras(recordings, cameras) if cameras else recordings


def report(problems: Sequence[DrivegenError], *, usable: bool) -> None:
    """Name what was skipped, which is an error only where nothing else is usable."""
    if not usable and len(problems) == 1:
        raise problems[0]
    for problem in problems:
        say(f"Skipped: {problem}")
    if not usable:
        raise DrivegenError("None of the sources could be read.")


def unique_name(name: str, taken: set[str], endings: Sequence[str] = ("",)) -> str:
    """`name`, numbered if need be, and now `taken` with each ending, whatever its case."""
    candidate, number = name, 1
    while not taken.isdisjoint(claims := [(candidate + end).casefold() for end in endings]):
        number += 1
        candidate = f"{name}-{number}"
    taken.update(claims)
    return candidate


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
    outputs: list[Recording] = []
    before = len(problems)
    # drivegen's own outputs, lying among the footage that they came from, are not more footage.
    found = list(_walk(source, split, outputs, problems, seen=set())) or outputs
    if not found and len(problems) == before:
        wanted = f"{split} clips" if split else "videos, .npy clips, pictures or known dataset"
        raise DrivegenError(f"{source} holds no {wanted}.")
    return found


def _walk(
    folder: Path,
    split: Split | None,
    outputs: list[Recording],
    problems: list[DrivegenError],
    seen: set[Path],
) -> Iterator[Recording]:
    if (real := folder.resolve()) in seen:  # links may form a loop
        return
    seen.add(real)
    try:
        if (ours := _own_output(folder, split)) is not None:
            outputs += ours
            return
        if (recordings := public.find(folder)) is not None:
            yield from recordings
            return
        with os.scandir(folder) as listing:
            is_folder = {entry.name: entry.is_dir() for entry in listing}
    except DrivegenError as error:
        problems.append(error)
        return
    except OSError as error:
        problems.append(DrivegenError(f"Cannot read {error.filename}: {error.strerror}."))
        return
    names = sorted((name for name in is_folder if name[0] != "."), key=images.natural_order)
    files = [folder / name for name in names if not is_folder[name]]
    if not waymo_v2.hold_pictures([file for file in files if file.suffix == ".parquet"]):
        files = [file for file in files if file.suffix != ".parquet"]
    clips = [recording for recording in map(_file, files) if recording]
    yield from clips
    # A few pictures are a sequence when they are what was asked for, and otherwise strays.
    thumbnails = {clip.path.stem for clip in clips}
    pictures = [
        file.name
        for file in files
        if file.suffix.lower() in images.SUFFIXES and file.stem not in thumbnails
    ]
    yield from images.image_folders(folder, pictures, fewest=len(clips) + 10 if clips else 2)
    for name in names:
        if is_folder[name]:
            yield from _walk(folder / name, split, outputs, problems, seen)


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


def uniquely_named(recordings: list[Recording], taken: set[str]) -> list[Recording]:
    """Rename so that each clip's name can be a folder on any system, and is not yet `taken`."""
    named = []
    for recording in recordings:
        safe = UNSAFE.sub("_", recording.name).encode()[:180].decode(errors="ignore") or "clip"
        endings = [
            recording.clip_name(camera)[len(recording.name) :] for camera in recording.cameras
        ]
        named.append(replace(recording, name=unique_name(safe, taken, endings)))
    return named


def _with_cameras(recordings: list[Recording], cameras: Sequence[str]) -> list[Recording]:
    wanted = chosen_cameras(cameras, [camera for each in recordings for camera in each.cameras])
    return [
        replace(recording, cameras=kept)
        for recording in recordings
        if (kept := tuple(camera for camera in recording.cameras if camera in wanted))
    ]
