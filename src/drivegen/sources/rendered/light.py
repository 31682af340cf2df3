"""Time of day and weather: the colours of light and haze, and the sky with its skyline."""

import cv2
import numpy as np

from drivegen.sources.rendered.camera import View
from drivegen.sources.rendered.texture import Floats, noise, smoothstep

# Zenith, horizon, cloud, sunlight and ambient light under a clear sky.
_PALETTES = {
    "day": [(58, 118, 205), (190, 212, 232), (252, 252, 252), (125, 112, 84), (150, 160, 182)],
    "dusk": [(44, 58, 116), (240, 160, 112), (232, 140, 130), (84, 46, 18), (88, 84, 108)],
    "night": [(4, 6, 16), (24, 27, 42), (28, 29, 40), (0, 0, 0), (30, 34, 50)],
}
TIMES_OF_DAY = tuple(_PALETTES)
# How grey the sky is, and the metres at which haze hides two thirds of a thing.
_WEATHER = {"clear": (0.0, 650), "cloudy": (0.85, 420), "snow": (0.7, 260), "fog": (1.0, 75)}
WEATHERS = tuple(_WEATHER)

LAMP = np.array([1.0, 0.78, 0.48], np.float32)
BEAM = np.array([1.25, 1.2, 1.05], np.float32)
_WARMTH = np.array([1, 0, -1])
_TOP = 0.8  # the panorama spans tangents of elevation from 0 to this
_SKY = (160, 1024)


class Light:
    def __init__(
        self, rng: np.random.Generator, time_of_day: str, weather: str, skyline: bool
    ) -> None:
        grey, visibility = _WEATHER[weather]
        self.visibility = visibility * rng.uniform(0.7, 1.3)
        self.lamps = {"day": 0.0, "dusk": 0.45, "night": 1.0}[time_of_day]  # how much they show
        self.snow = weather == "snow"
        exposure = rng.uniform(0.92, 1.06, (5, 1)) * (1 + rng.uniform(-0.04, 0.04) * _WARMTH)
        palette = np.array(_PALETTES[time_of_day]) / 255 * exposure
        zenith, haze, cloud, sun, ambient = palette.astype(np.float32)
        overcast = haze + (haze.mean() - haze) * (0.5 if time_of_day == "dusk" else 0.85)
        self.haze = haze + (overcast - haze) * grey
        self.sun = sun * (1 - grey)
        self.ambient = ambient + sun.mean() * 0.6 * grey
        self.sun_bearing = rng.uniform(-2.6, 2.6) * (0.4 if time_of_day == "dusk" else 1)
        self.shadow_length = rng.uniform(0.5, 1.2) * (2.5 if time_of_day == "dusk" else 1)

        up = np.linspace(0, _TOP, _SKY[0], dtype=np.float32)[:, None, None]
        bearing = np.linspace(-np.pi, np.pi, _SKY[1], dtype=np.float32)[:, None]
        zenith = zenith + (overcast * 0.85 - zenith) * grey
        sky = zenith + (self.haze - zenith) * np.exp(-up * 5.5)
        to_sun = np.hypot(bearing - self.sun_bearing, up - 0.3 / self.shadow_length**2)
        sky = sky + self.sun * (0.9 * np.exp(-to_sun * 4) + 4 * np.exp(-np.square(to_sun * 22)))
        if time_of_day == "night" and weather == "clear":
            sky += (rng.random((*_SKY, 1)) > 0.998) * rng.random((*_SKY, 1)) * up * 1.5
        clouds, relief = _clouds(rng, up, bearing, cover=rng.uniform(-1.1, 0.1) + 1.4 * grey)
        cloud = cloud + (overcast - cloud) * grey
        sky += (cloud * relief - sky) * clouds * (weather != "fog")
        for distance, tall in ((650, 1.0), (330, 0.45)):
            ridge = _skyline(rng) if skyline else _hills(rng)
            cover = np.clip((ridge[:, None] * tall - up) * _SKY[0] / _TOP + 0.5, 0, 1)
            land = np.array([0.2, 0.3, 0.3]) * self.ambient + 0.45 * self.snow * self.ambient
            sky += (self.haze + (land - self.haze) * self.clearness(distance) - sky) * cover
        self._panorama = sky

    def clearness(self, distance: Floats | float) -> Floats:
        """The share of a thing's own colour that comes through the haze."""
        return np.exp(-distance / self.visibility)

    def sky(self, view: View) -> Floats:
        """`(3, size, size)`."""
        turns = (view.bearing + np.arctan(view.right)) / (2 * np.pi) + 0.5
        up = -view.down[:, None] / np.hypot(1, view.right)
        rows = np.clip(up / _TOP, 0, 1) * (_SKY[0] - 1)
        columns = np.tile(turns % 1 * (_SKY[1] - 1), (view.size, 1))
        return cv2.remap(self._panorama, columns, rows, cv2.INTER_LINEAR).transpose(2, 0, 1).copy()


def _clouds(
    rng: np.random.Generator, up: Floats, bearing: Floats, cover: float
) -> tuple[Floats, Floats]:
    """Opacity and brightness of a flat layer of cloud, in perspective."""
    reach = 26 / (up[..., 0] + 0.12)
    x, z = reach * np.sin(bearing.T), reach * np.cos(bearing.T)
    field = noise(rng, 256, 256, 1.7)
    density = cv2.remap(field, x, z, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)[..., None]
    opacity = smoothstep((density + cover) * 0.9) * smoothstep(up * 9)
    return opacity, 1 - 0.2 * smoothstep((density + cover - 0.5) / 2)


def _hills(rng: np.random.Generator) -> Floats:
    return np.maximum(1.4 + 0.7 * noise(rng, 1, _SKY[1], 1.25)[0], 0.3) * rng.uniform(0.015, 0.06)


def _skyline(rng: np.random.Generator) -> Floats:
    towers = np.cumsum(rng.random(_SKY[1]) < 0.18)
    return 0.02 + 0.13 * rng.random(_SKY[1] + 1)[towers] ** 2
