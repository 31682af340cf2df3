"""A seed becomes a world, and the world a clip with its true motion."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from drivegen.errors import DrivegenError
from drivegen.frames import Frames
from drivegen.sources.clip import Clip
from drivegen.sources.rendered.camera import CAMERAS, Camera, View
from drivegen.sources.rendered.ground import Ground
from drivegen.sources.rendered.layout import Layout
from drivegen.sources.rendered.light import TIMES_OF_DAY, WEATHERS, Light
from drivegen.sources.rendered.raster import draw_panels
from drivegen.sources.rendered.road import ENVIRONMENTS, Road
from drivegen.sources.rendered.scenery import Scenery
from drivegen.sources.rendered.texture import Floats, to_bytes

SIZES = range(16, 1025)


@dataclass(frozen=True)
class RenderedDrive:
    clip: Clip
    camera: Camera
    speed: Floats  # (T,) m/s
    yaw_rate: Floats  # (T,) rad/s, positive to the right
    depth: Floats | None  # (T, H, W) metres along the camera's axis, infinite in the sky


def render_drive(
    seed: int = 0,
    *,
    frames: int = 175,
    size: int = 128,
    fps: float = 10.0,
    camera: str = "front",
    environment: str | None = None,
    time_of_day: str | None = None,
    weather: str | None = None,
    traffic: bool = True,
    depth: bool = False,
) -> RenderedDrive:
    """Render one camera's view of drive number `seed`, which chooses whatever is left `None`.

    Every camera, size and length shows the same drive. Without `traffic` only our car moves.
    """
    if seed < 0 or frames < 1 or fps <= 0 or size not in SIZES:
        raise DrivegenError(
            "A rendered drive needs a seed of 0 or more, at least one frame, a positive rate "
            f"and a size from {SIZES[0]} to {SIZES[-1]}."
        )
    choices, course, sky, things, soil = np.random.default_rng(seed).spawn(5)
    environment = _choose(choices, "environment", environment, ENVIRONMENTS)
    time_of_day = _choose(choices, "time of day", time_of_day, TIMES_OF_DAY, (0.6, 0.2, 0.2))
    weather = _choose(choices, "weather", weather, WEATHERS, (0.55, 0.3, 0.08, 0.07))
    lens = Camera(
        focal=choices.uniform(0.55, 0.85),
        horizon=choices.uniform(0.46, 0.6),
        height=choices.uniform(1.25, 1.7),
        yaw=CAMERAS[_choose(choices, "camera", camera, tuple(CAMERAS))],
    )
    road = Road(course, environment, frames / fps)
    light = Light(sky, time_of_day, weather, skyline=environment == "city")
    layout = Layout(things, road, light.snow, traffic)
    scenery, ground = Scenery(layout, light), Ground(soil, layout, light)

    times = 0.5 + np.arange(frames) / fps
    x, z, heading = road.to_map(road.travelled(times), road.lane)
    pictures: Frames = np.empty((frames, size, size, 3), np.uint8)
    depths = np.empty((frames, size, size), np.float32) if depth else None
    for index, t in enumerate(times):
        view = View(lens, size, float(x[index]), float(z[index]), float(heading[index]))
        picture, distance = light.sky(view), np.full((size, size), np.inf, np.float32)
        ground.draw(picture, distance, view, scenery.vehicles(t))
        panels = scenery.panels(view, t)
        draw_panels(picture, distance, panels, scenery.surfaces, scenery.glows, view, light)
        pictures[index] = _develop(picture, bloom=light.lamps > 0)
        if depths is not None:
            depths[index] = distance

    speed, yaw_rate = _motion(road, times)
    labels = {"environment": environment, "time_of_day": time_of_day, "weather": weather}
    clip = Clip(
        name=f"rendered-{seed}-{camera}",
        frames=pictures,
        fps=fps,
        aspect=lens.aspect,
        source=f"rendered drive {seed}",
        drive=f"rendered-{seed}",
        camera=camera,
        labels=labels | {"motion": _motion_label(speed, yaw_rate)},
    )
    return RenderedDrive(clip, lens, speed, yaw_rate, depths)


def _choose(
    rng: np.random.Generator,
    what: str,
    given: str | None,
    options: Sequence[str],
    odds: Sequence[float] | None = None,
) -> str:
    drawn = str(rng.choice(options, p=odds))  # even if unused, so later draws stay the same
    if given is not None and given not in options:
        raise DrivegenError(f"There is no {what} {given!r}; choose from {', '.join(options)}.")
    return given or drawn


def _develop(picture: Floats, bloom: bool) -> Frames:
    """Let what is brighter than white bleed into its surroundings, as a lens does."""
    picture = cv2.merge(list(picture))
    if bloom:
        excess = np.maximum(picture - 0.85, 0)
        picture += 1.3 * cv2.GaussianBlur(
            excess, (0, 0), len(picture) / 80, sigmaY=len(picture) / 45
        )
    return to_bytes(picture)


def _motion(road: Road, times: Floats) -> tuple[Floats, Floats]:
    """Speed and yaw rate, over the tenth of a second around each time."""
    before, after = (road.to_map(road.travelled(times + dt), road.lane) for dt in (-0.05, 0.05))
    dx, dz, turn = np.subtract(after, before) / 0.1
    return np.hypot(dx, dz), turn


def _motion_label(speed: Floats, yaw_rate: Floats) -> str:
    if speed.mean() < 0.5:
        return "stopped"
    if abs(yaw_rate.mean()) < 0.04:
        return "straight"
    return "right" if yaw_rate.mean() > 0 else "left"
