"""A layout in motion: where its panels and vehicles are at a given time."""

import numpy as np

from drivegen.sources.rendered.camera import View
from drivegen.sources.rendered.layout import PANEL, Layout
from drivegen.sources.rendered.light import Light
from drivegen.sources.rendered.raster import Panels
from drivegen.sources.rendered.road import LOOP, SIGHT
from drivegen.sources.rendered.texture import Floats, Ripmap, smoothstep


class Scenery:
    def __init__(self, layout: Layout, light: Light) -> None:
        self.road, self.light = layout.road, light
        self._panels = np.array(layout.panels, PANEL)
        self._vehicles = np.reshape(layout.vehicles, (-1, 5))
        surfaces, glows = zip(*(sprite.pictures() for sprite in layout.sprites), strict=True)
        self.surfaces = Ripmap(surfaces)
        self.glows = Ripmap(glows) if light.lamps else None

    def panels(self, view: View, t: float) -> Panels:
        """The panels within sight at time `t`, as `view` has them."""
        rows = self._panels
        ahead = self._ahead(rows["anchor"], rows["speed"], rows["leads"], t)
        near = np.abs(ahead) < SIGHT
        rows, ahead = rows[near], ahead[near]
        s = (self.road.travelled(t) + ahead)[:, None] + rows["s"]
        x, z = view.from_map(*self.road.to_map(s, rows["d"])[:2])
        turn = rows["spread"][:, None] * (-0.5, 0.5) / np.hypot(x, z)
        x, z = x + turn * z, z - turn * x
        facing = x[:, 1] * z[:, 0] > x[:, 0] * z[:, 1]
        normal = np.arctan2(z[:, 1] - z[:, 0], x[:, 0] - x[:, 1]) + np.where(facing, 0, np.pi)
        sunlit = np.cos(normal + view.bearing - self.light.sun_bearing).clip(0)
        return Panels(
            x=x,
            z=z,
            height=rows["height"],
            picture=np.where(facing, rows["face"], rows["back"]),
            sunlit=np.where(rows["spread"] > 0, 0.75, sunlit),
            lights=rows["lights"],
            opacity=smoothstep((SIGHT - np.abs(ahead)) / 60),
        )

    def vehicles(self, t: float) -> list[tuple[float, float, float]]:
        """`s`, `d` and length of the vehicles near enough for their shadows to show."""
        anchor, d, length, speed, leads = self._vehicles.T
        ahead = self._ahead(anchor, speed, leads > 0, t)
        near = np.abs(ahead) < 70
        return list(zip(self.road.travelled(t) + ahead[near], d[near], length[near], strict=True))

    def _ahead(self, anchor: Floats, speed: Floats, leads: Floats, t: float) -> Floats:
        here = self.road.travelled(t)
        # The car in front is where ours will be a moment later, so it brakes first.
        s = anchor + speed * t + leads * self.road.travelled(t + 0.9)
        return (s - here + LOOP / 2) % LOOP - LOOP / 2
