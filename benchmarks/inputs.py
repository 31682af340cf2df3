"""What `python -m benchmarks` works on: rendered drives, made once and kept in `.cache/`."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1] / ".cache" / "benchmarks"
SEED = 900_000  # far from the drives that anything was trained or tuned on


def made(name: str) -> Path:
    path, unfinished = FOLDER / name, FOLDER / f"unfinished-{name}"
    if name.startswith("model-"):  # these must fit today's code, and are quick to make
        shutil.rmtree(path, ignore_errors=True)
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(unfinished, ignore_errors=True)
        INPUTS[name](unfinished)
        unfinished.rename(path)
    return path


def dashcam(path: Path, height: int, seconds: int, megabits: float) -> None:
    """H.264 at 30 fps, with the grain and the bit rate of a camera."""
    import av
    import cv2
    import numpy as np

    from drivegen.sources.rendered import render_drive

    width, rng = height * 8 // 9 * 2, np.random.default_rng(0)
    grain = rng.integers(0, 9, (2 * height, width, 3), np.uint8)
    with av.open(path, "w") as file:
        options = {"preset": "veryfast", "g": "30", "b": f"{megabits}M"}
        stream = file.add_stream("libx264", 30, options, width=width, height=height)
        for frame in render_drive(SEED, frames=30 * seconds, size=240, fps=30).clip.frames:
            noise = grain[rng.integers(height) :][:height]
            picture = cv2.add(cv2.resize(frame, (width, height)), noise)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        file.mux(stream.encode())


def looped(path: Path, name: str, loops: int) -> None:
    import av

    with av.open(made(name)) as source, av.open(path, "w") as file:
        stream = source.streams.video[0]
        copy = file.add_stream_from_template(stream)
        for loop in range(loops):
            source.seek(0)
            for packet in filter(lambda packet: packet.size, source.demux(stream)):
                packet.pts += loop * stream.duration
                packet.dts += loop * stream.duration
                packet.stream = copy
                file.mux(packet)


def drives(path: Path, count: int, frames: int, size: int = 128) -> None:
    from drivegen.sources.rendered import render_drive, write_drives

    seeds = range(SEED, SEED + count)
    write_drives((render_drive(seed, frames=frames, size=size) for seed in seeds), path)


def later(path: Path, name: str) -> None:
    """A later second of each clip, to stand for some other model's videos."""
    from drivegen.frames import save_frames
    from drivegen.sources import read_clips

    for clip in read_clips([made(name)], start=2, frames=10):
        save_frames(path / f"{clip.name}.npy", clip.frames)


def dataset(path: Path, size: int) -> None:
    from drivegen.dataset import prepare

    prepare([made("8-clips")], path, size=size)


def model(path: Path, size: int) -> None:
    """Untrained, which takes as long as trained."""
    from drivegen.models import new_model, save_model

    save_model(new_model("fast", size=size), path)


def results(path: Path, source: str, observe: int, frames: int, size: int) -> None:
    from drivegen.generation import Settings, generate
    from drivegen.models import load_model
    from drivegen.sources import read_clips

    clips = read_clips([made(source)], size=size, frames=frames)
    settings = Settings(observe=observe, frames=frames)
    generate(clips, path, load_model(made(f"model-{size}")), settings)


def waymo(path: Path) -> None:
    from tools.rendered_waymo import write_segments

    write_segments(path, segments=4, frames=56, size=64)


def i3d(path: Path) -> None:
    from tools.build_i3d import stand_in

    shutil.copy(stand_in(), path)


INPUTS: dict[str, Callable[[Path], None]] = {
    "240p-5s.mp4": partial(dashcam, height=240, seconds=5, megabits=0.6),
    "240p-20s.mp4": partial(dashcam, height=240, seconds=20, megabits=0.6),
    "240p-hour.mp4": partial(looped, name="240p-20s.mp4", loops=180),
    "1080p-20s.mp4": partial(dashcam, height=1080, seconds=20, megabits=12),
    "4k-5s.mp4": partial(dashcam, height=2160, seconds=5, megabits=40),
    "2-clips": partial(drives, count=2, frames=16, size=256),
    "8-clips": partial(drives, count=8, frames=56),
    "200-clips": partial(drives, count=200, frames=45),
    "200-others": partial(later, name="200-clips"),
    "results-175": partial(results, source="240p-20s.mp4", observe=40, frames=175, size=128),
    "waymo": waymo,
    "i3d.pt": i3d,
}
for px in (64, 128, 256):
    INPUTS[f"dataset-{px}"] = partial(dataset, size=px)
    INPUTS[f"model-{px}"] = partial(model, size=px)
    INPUTS[f"results-{px}"] = partial(results, source="2-clips", observe=7, frames=16, size=px)
