"""How fast sources are read, as ratios within one run: `python -m benchmarks.reading COMMAND`."""

import cProfile
import pstats
import resource
import subprocess
import sys
from collections.abc import Callable, Sequence
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import av
import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import typer
from PIL import Image

from drivegen.dataset import load_dataset
from drivegen.sources import Clip, Reading, find_recordings
from drivegen.sources.public.tfrecord import Message, records
from drivegen.sources.public.waymo import CAMERAS
from drivegen.sources.public.waymo_v2 import CAMERA, IMAGE, TIME
from tools.waymo_files import NUMBERS, Segment, write_parquet

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)

LARGE = ["front", "front-left", "front-right"]  # the cameras of 1920×1280


def timed(job: Callable, *arguments) -> tuple[float, object]:
    start = perf_counter()
    result = job(*arguments)
    return perf_counter() - start, result


def ours(path: Path, cameras: Sequence[str] = (), threads: int = 1) -> list[Clip]:
    (recording,) = find_recordings([path], cameras=cameras)
    return recording.read(Reading(), threads)


def by_pillow(image: Image.Image) -> np.ndarray:
    return np.asarray(image.resize((128, 128), Image.Resampling.BICUBIC))


@app.command()
def make_segment(tfrecord: Path, out: Path) -> None:
    """Write a full-sized v2 segment from the five real pictures in a v1 file's first frame."""
    with tfrecord.open("rb") as file:
        images = Message(next(records(file))).messages(4)
    cameras = {}
    for image in images:
        real = Image.open(BytesIO(image.data(2)))
        shifted = []
        for shift in range(16):  # more than fit in Brotli's window, so that none compresses away
            picture = Image.fromarray(np.roll(np.asarray(real), 16 * shift, axis=1))
            picture.save(file := BytesIO(), "JPEG", qtables=real.quantization)
            shifted.append(file.getvalue())
        # Bytes after a JPEG's end are ignored, and keep parquet from storing repeats once.
        cameras[CAMERAS[image.number(1)]] = [shifted[i % 16] + bytes([i]) for i in range(199)]
    path = write_parquet(out, Segment("segment", cameras))
    print(f"{path}: {path.stat().st_size / 1e6:.0f} MB")


@app.command()
def waymo(parquet: Path) -> None:
    """Against reading the table, decoding each JPEG in full and resizing it."""
    pa.set_cpu_count(1)

    def usual(decode: Callable[[bytes], np.ndarray]) -> np.ndarray:
        table = pq.read_table(parquet, columns=[CAMERA, TIME, IMAGE], use_threads=False)
        rows = zip(*(table[column].to_pylist() for column in (CAMERA, TIME, IMAGE)), strict=True)
        wanted = [NUMBERS[camera] for camera in LARGE]
        return np.stack([decode(jpeg) for camera, _, jpeg in sorted(rows) if camera in wanted])

    def opencv(jpeg: bytes) -> np.ndarray:
        picture = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
        return cv2.resize(picture, (128, 128), interpolation=cv2.INTER_AREA)

    cv2.setNumThreads(1)
    seconds, clips = timed(ours, parquet, LARGE)
    frames = np.concatenate([clip.frames for clip in clips])
    pillow, reference = timed(usual, lambda jpeg: by_pillow(Image.open(BytesIO(jpeg))))
    errors = np.square(frames - reference.astype(np.float32)).mean(axis=(1, 2, 3))
    print(f"{len(frames)} frames in {seconds:.2f} s")
    print(
        f"{pillow / seconds:.2f}× Pillow's speed, {timed(usual, opencv)[0] / seconds:.2f}× OpenCV's"
    )
    print(f"worst frame {10 * np.log10(255**2 / errors.max()):.1f} dB from Pillow's")


@app.command()
def video(files: list[Path], threads: int = 1, repeats: int = 3) -> None:
    """Against the decoder alone, and against decoding with PyAV and resizing with Pillow."""

    def decode(path: Path, resize: bool) -> None:
        with av.open(path) as file:
            codec = file.streams.video[0].codec_context
            codec.thread_type, codec.thread_count = "AUTO", threads
            tick = 0
            for frame in file.decode(video=0):
                if resize and frame.time >= tick / 10 - 1e-6:
                    by_pillow(Image.fromarray(frame.to_ndarray(format="rgb24", threads=1)))
                    tick += 1

    for path in files:
        jobs = [(ours, path, (), threads), (decode, path, False), (decode, path, True)]
        mine, alone, usual = np.min([[timed(*job)[0] for job in jobs] for _ in range(repeats)], 0)
        print(
            f"{path.name}: {mine:.3f} s, {mine / alone:.2f}× the decoder's time, "
            f"{usual / mine:.2f}× the speed of PyAV with Pillow"
        )


@app.command()
def memory(source: Path, workers: int = 1) -> None:
    """Time and peak memory of the `prepare` command."""
    with TemporaryDirectory() as out:
        command = ["drivegen", "prepare", str(source), "--out", out, "--workers", str(workers)]
        seconds, _ = timed(subprocess.check_call, [sys.executable, "-m", *command])
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(f"{seconds:.1f} s, {peak * (1 if sys.platform == 'darwin' else 1024) / 1e6:.0f} MB")


@app.command()
def windows(dataset: Path, preset: str = "fast", steps: int = 20) -> None:
    """The share of a training step that goes to drawing frames from the store."""
    from drivegen.models import new_model

    prepared = load_dataset(dataset)
    model = new_model(preset, size=prepared.size, fps=prepared.fps)
    clips = [clip.frames for clip in prepared.clips("train")]
    objective = model.objective(clips, model.batch_size)
    optimizer, rng = objective.optimizer(model.learning_rate), np.random.default_rng(0)

    def train(count: int) -> None:
        for _ in range(count):
            objective(rng)["loss"].backward()
            optimizer.step()
            optimizer.zero_grad()

    train(steps // 2)
    with cProfile.Profile() as profile:
        seconds, _ = timed(train, steps)
    functions = pstats.Stats(profile).get_stats_profile().func_profiles
    drawing = functions[{"fast": "draw", "paper": "draw_window"}[preset]].cumtime
    print(f"{seconds / steps:.2f} s a step, {drawing / seconds:.1%} of it drawing")


if __name__ == "__main__":
    app()
