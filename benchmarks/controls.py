"""Whether steering and speed do what they say: `python -m benchmarks.controls FOOTAGE`.

The output's motion is measured by Farnebäck flow, which the model itself does not use.
"""

from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import typer

from benchmarks import quality
from drivegen import generation, metrics
from drivegen.frames import Frames
from drivegen.models import load_model
from drivegen.motion import ego_motion
from drivegen.progress import track
from drivegen.sources import read_clips
from drivegen.sources.rendered import render_drive

STEERS, SPEEDS = (-1, -0.5, 0, 0.5, 1), (0, 0.5, 1, 2)
MOVING = 0.3  # pixels a frame over the last observed second


def far_drift(frames: Frames) -> float:
    """Frame widths a second that the textured middle of the picture slides left."""
    size, drifts = frames.shape[1], []
    middle = np.s_[size // 8 : size * 5 // 8, size // 4 : size * 3 // 4]
    for before, after in pairwise(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames):
        flow = cv2.calcOpticalFlowFarneback(before, after, None, 0.5, 3, 11, 3, 5, 1.1, 0)
        edges = np.abs(cv2.Sobel(before, cv2.CV_32F, 1, 0))[middle]
        drifts.append(-np.median(flow[middle][..., 0][edges >= np.quantile(edges, 0.7)]))
    return float(np.mean(drifts)) * 10 / size


def check_ego_motion(drives: int = 12) -> None:
    """The measurement behind the controls, against rendered drives' known motion."""
    turns, paces = [], []
    for seed in track(range(drives), "Rendered drives"):
        drive = render_drive(seed, frames=120)
        ego = ego_motion(drive.clip.frames)
        turns.append([ego.turn * 10, drive.yaw_rate[1:] * drive.camera.focal])
        if drive.speed.std() > 1:
            paces.append(np.corrcoef(ego.pace, drive.speed[1:])[0, 1])
    measured, true = np.concatenate(turns, axis=1)
    print(
        f"On {drives} rendered drives: turn r = {np.corrcoef(measured, true)[0, 1]:.2f}, "
        f"slope {np.polyfit(true, measured, 1)[0]:.2f}; pace against speed, median "
        f"r = {np.median(paces):.2f} on the {len(paces)} that change speed"
    )


def main(footage: Path, model: str = "starter", fvd: bool = True) -> None:
    network = load_model(model)
    clips = [clip.frames for clip in read_clips([footage], frames=40)]
    moving = [frames for frames in clips if metrics.motion(frames[-10:]) > MOVING]

    def predictor(**control: float) -> metrics.Predictor:
        return quality.model_predictor(network, controls=generation.make_plan(**control))

    drift = np.array(
        [
            [far_drift(predictor(steer=s)(o, 20)[10:]) for s in STEERS]
            for o in track(moving, "Steer")
        ]
    )
    pace = np.array(
        [
            [metrics.motion(predictor(steer=0, speed=s)(o, 46)[39:]) for s in SPEEDS]
            for o in track(moving, "Speed")
        ]
    )
    print(f"{len(moving)} of {len(clips)} clips are moving")
    print(f"Far scene at steer {STEERS}: {np.median(drift, 0).round(3)} widths a second, median")
    print(
        f"  -0.5 and 0.5 both the right way: {np.mean((drift[:, 1] < 0) & (drift[:, 3] > 0)):.0%}"
    )
    print(f"  rises with steer: {np.mean((np.diff(drift) > 0).all(1)):.0%} of clips")
    print(f"Motion 4 s in at speed {SPEEDS}: {pace.mean(0).round(2)} pixels a frame, mean")
    print(f"  speed 0 over speed 1, worst clip: {(pace[:, 0] / pace[:, 2]).max():.1%}")
    print(f"  rises with speed: {np.mean((np.diff(pace) > 0).all(1)):.0%} of clips")
    check_ego_motion()
    if fvd:
        windows, i3d = quality.load_footage(footage), quality.load_network()
        free, gentle = (
            quality.score(p, windows, i3d) for p in (predictor(), predictor(steer=0.2, speed=0.8))
        )
        print(
            f"FVD at steer 0.2 and speed 0.8, over uncontrolled: near "
            f"{gentle.near_fvd / free.near_fvd:.2f}×, late {gentle.late_fvd / free.late_fvd:.2f}×"
        )


if __name__ == "__main__":
    typer.run(main)
