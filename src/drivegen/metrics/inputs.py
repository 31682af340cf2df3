"""The two kinds of input, `generate`'s output and plain folders of videos, as pairs of videos."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from drivegen.errors import DrivegenError
from drivegen.frames import load_frames
from drivegen.metrics.options import SMALLEST, Options
from drivegen.metrics.pairs import MOST_BYTES, Inputs, Pair, Video
from drivegen.metrics.plain_videos import match_videos
from drivegen.metrics.sharding import Team
from drivegen.results import load_result


def read_inputs(folders: Sequence[Path], options: Options, team: Team) -> list[Inputs]:
    """Each folder's clips that have frames to score. No frames are held."""
    for folder in folders:
        if not folder.exists():
            raise DrivegenError(f"{folder} does not exist; check the path.")
    if options.real is None:
        found = [_from_results(folder, options.frames) for folder in folders]
    else:
        found = match_videos(folders, options.real, options, team)
        for index, folder in enumerate(folders):
            stored = (load_result(place).meta.observed for place in _results_in(folder))
            observed = max(stored, default=0) if options.observe is None else options.observe
            found[index] = replace(found[index], observed=observed)
    return [_scorable(inputs, options) for inputs in found]


def _from_results(folder: Path, most: int | None) -> Inputs:
    def video(path: Path) -> Video:
        frames = load_frames(path)[:most]
        if frames.shape[1:3] != (size, size):
            raise DrivegenError(f"{path} is not {size}×{size} like the rest; generate it again.")
        return Video(len(frames), partial(load_frames, path))

    places = _results_in(folder)
    if not places:
        raise DrivegenError(
            f"{folder} holds no results of `drivegen generate`; "
            "to score other videos, name the real ones with --real."
        )
    first = load_result(places[0])
    size, pairs = first.sample().shape[1], []
    shared, observed = first.meta.settings, set[int]()
    for place in places:
        meta = load_result(place).meta
        samples = tuple(video(place / f"sample-{n}.npy") for n in range(meta.samples))
        pair = Pair(place.name, video(place / "real.npy"), samples, meta.aspect)
        if pair.frames > meta.observed:
            observed.add(meta.observed)
        else:  # no real future, and a short source is observed for fewer frames than the rest
            pair = replace(pair, real=None)
        if meta.fps != first.meta.fps or len(observed) > 1:
            raise DrivegenError(
                f"{place} differs from the rest of {folder} in its rate or its observed frames; "
                "keep it in a folder of its own."
            )
        shared = {key: value for key, value in shared.items() if meta.settings.get(key) == value}
        pairs.append(pair)
    begun = {file.parent for file in folder.glob("*/real.npy")}.difference(places)
    return Inputs(
        pairs=pairs,
        observed=next(iter(observed), first.meta.observed),
        fps=first.meta.fps,
        size=size,
        settings=shared,
        left_out={place.name: "It is unfinished; generate it again." for place in sorted(begun)},
    )


def _results_in(folder: Path) -> list[Path]:
    metas = sorted(folder.glob("*/meta.json"))
    return [meta.parent for meta in metas if any(meta.parent.glob("sample-*"))]


def _scorable(inputs: Inputs, options: Options) -> Inputs:
    if inputs.size < SMALLEST:
        raise DrivegenError(f"Frames of {inputs.size} px are too small; the least is {SMALLEST}.")
    if options.frames is not None and options.frames <= inputs.observed:
        raise DrivegenError(
            f"--frames ({options.frames}) counts the {inputs.observed} observed frames; raise it."
        )
    pairs, left_out = [], dict(inputs.left_out)
    for pair in inputs.pairs:
        if pair.frames * 3 * inputs.size**2 > MOST_BYTES:
            most = MOST_BYTES // (3 * inputs.size**2)
            raise DrivegenError(f"{pair.name} is too long to score; give --frames {most} or fewer.")
        if pair.frames > inputs.observed and (pair.real or not inputs.paired):
            pairs.append(pair)
        else:
            left_out.setdefault(pair.name, "It has no real future to be compared with.")
    return replace(inputs, pairs=pairs, left_out=left_out)
