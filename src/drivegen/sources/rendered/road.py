"""The road's layout and course, and how the car moves along it.

Road coordinates are `s` metres along the centre line and `d` metres to the right of it.
"""

from dataclasses import dataclass

import numpy as np

from drivegen.sources.rendered.texture import Floats, smoothstep

LANE = 3.5  # metres
BLOCK = 96.0  # the road's markings repeat after this many metres
LOOP = 8 * BLOCK  # and the scenery after this many, on other bends
SIGHT = 240.0  # things fade in at this distance
CROSS_STREET = 12.0  # in towns, the first metres of each block


@dataclass(frozen=True)
class Style:
    lanes: tuple[int, ...]  # choices, each way
    speed: tuple[float, float]  # m/s
    bend: float  # metres that a bend or a straight lasts
    swing: float  # the largest heading, in radians
    stops: float  # chance of braking to a halt at each change of speed
    town: bool  # with pavements and cross streets


STYLES = {
    "highway": Style((2, 3), (17, 31), 170, 0.35, 0.0, town=False),
    "city": Style((1, 2, 2), (5, 13), 42, 0.65, 0.2, town=True),
    "residential": Style((1,), (4, 11), 34, 0.7, 0.12, town=True),
    "rural": Style((1,), (10, 22), 75, 0.6, 0.04, town=False),
}
ENVIRONMENTS = tuple(STYLES)


class Road:
    """A road long enough for `seconds` of driving. A longer one begins the same way."""

    def __init__(self, rng: np.random.Generator, environment: str, seconds: float) -> None:
        self.environment = environment
        self.style = style = STYLES[environment]
        self.median = 1.2 if environment == "highway" else 0.0  # half its width
        lanes = int(rng.choice(style.lanes))
        self.lanes = self.median + LANE * (np.arange(lanes) + 0.5)  # d of our side's centres
        self.lane = float(rng.choice(self.lanes))
        self.edge = self.median + LANE * lanes + (0.5 if environment == "rural" else 2.2)
        start = rng.uniform(0, LOOP)
        bends, speeds = rng.spawn(2)

        self._t = np.arange(0, seconds + 4, 0.02)
        pace = _wander(speeds, self._t / 4.5, *style.speed, hold=0.3, zero=style.stops)
        self._travelled = start + np.cumsum(pace) * 0.02

        self._s = np.arange(-LOOP, self._travelled[-1] + LOOP, 0.25)
        knots = (self._s + LOOP) / style.bend
        self._heading = _wander(bends, knots, -style.swing, style.swing, hold=0.45)
        self._x = np.cumsum(np.sin(self._heading)) * 0.25
        self._z = np.cumsum(np.cos(self._heading)) * 0.25

    def travelled(self, t: Floats | float) -> Floats:
        """The car's `s` at time `t`."""
        return np.asarray(np.interp(t, self._t, self._travelled))

    def to_map(self, s: Floats, d: Floats | float) -> tuple[Floats, Floats, Floats]:
        """`x`, `z` and the road's heading."""
        x, z, heading = (np.interp(s, self._s, of) for of in (self._x, self._z, self._heading))
        angle = heading.astype(np.float32)  # whose sine is many times quicker
        return x + d * np.cos(angle), z - d * np.sin(angle), heading

    def from_map(self, x: Floats, z: Floats) -> tuple[Floats, Floats]:
        """`s` and `d`, by two Newton steps from the point of the centre line with the same `z`."""
        s = np.interp(z, self._z, self._s)
        for _ in range(2):
            centre_x, centre_z, heading = self.to_map(s, 0.0)
            angle = heading.astype(np.float32)
            sin, cos = np.sin(angle), np.cos(angle)
            s = s + (x - centre_x) * sin + (z - centre_z) * cos
        return s, (x - centre_x) * cos - (z - centre_z) * sin


def _wander(
    rng: np.random.Generator, at: Floats, low: float, high: float, hold: float, zero: float = 0.0
) -> Floats:
    """Ease between random values at whole numbers of `at`; some are held, and some are zero."""
    values: list[float] = []
    for value, holds, halts in rng.random((int(at[-1]) + 2, 3)):
        if values and holds < hold:
            values.append(values[-1])
        else:
            values.append(0.0 if halts < zero else low + (high - low) * value)
    knots, index = np.array(values), at.astype(int)
    return knots[index] + np.diff(knots)[index] * smoothstep(at - index)
