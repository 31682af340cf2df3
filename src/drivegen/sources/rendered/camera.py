"""A level pinhole camera, and where it stands in one frame."""

from dataclasses import dataclass
from math import cos, pi, sin

import numpy as np

from drivegen.sources.rendered.texture import Floats

# Radians to the right of the direction of travel.
CAMERAS = {
    "front": 0.0,
    "front-left": -pi / 4,
    "front-right": pi / 4,
    "side-left": -pi / 2,
    "side-right": pi / 2,
}


@dataclass(frozen=True)
class Camera:
    """A point `x` m right, `y` m above the road and `z` m ahead appears at

    column = size * (0.5 + focal * x / z)
    row = size * (horizon + focal * aspect * (height - y) / z)
    """

    focal: float  # in frame widths
    horizon: float  # share of the frame's height, from the top
    height: float  # metres above the road
    yaw: float  # radians to the right of the direction of travel
    aspect: float = 16 / 9  # of the picture before it is stretched to a square


class View:
    """A camera at `(x, z)` on the map, on a car heading `heading` radians right of +z."""

    def __init__(self, camera: Camera, size: int, x: float, z: float, heading: float) -> None:
        self.camera, self.size, self.x, self.z = camera, size, x, z
        self.bearing = heading + camera.yaw
        self.fx = camera.focal * size
        self.fy = self.fx * camera.aspect
        self.horizon = camera.horizon * size
        centres = np.arange(size, dtype=np.float32) + 0.5
        self.right = (centres - size / 2) / self.fx  # x / z of each column
        self.down = (centres - self.horizon) / self.fy  # (height - y) / z of each row

    def from_map(self, x: Floats, z: Floats) -> tuple[Floats, Floats]:
        """Metres to the right of, and ahead of, the camera."""
        return _rotate(x - self.x, z - self.z, self.bearing)

    def to_map(self, right: Floats, ahead: Floats) -> tuple[Floats, Floats]:
        x, z = _rotate(right, ahead, -self.bearing)
        return x + self.x, z + self.z

    def headlights(self, right: Floats, ahead: Floats) -> Floats:
        """How strongly the car's own beams fall on these points, from 0 to about 1."""
        right, ahead = _rotate(right, ahead, -self.camera.yaw)
        ahead = np.maximum(ahead, 0)
        cone = np.exp(-np.square(right / (0.8 + 0.3 * ahead)))
        return cone * np.minimum(ahead / 5, 1) / (1 + np.square(ahead / 20))


def _rotate(x: Floats, z: Floats, angle: float) -> tuple[Floats, Floats]:
    return x * cos(angle) - z * sin(angle), x * sin(angle) + z * cos(angle)
