"""The flat ground: asphalt, markings and verges, with shadows by day and lamplight by night."""

import cv2
import numpy as np

from drivegen.sources.rendered.camera import View
from drivegen.sources.rendered.layout import Layout
from drivegen.sources.rendered.light import BEAM, LAMP, Light
from drivegen.sources.rendered.road import BLOCK, CROSS_STREET, LANE, LOOP, Road
from drivegen.sources.rendered.texture import Colour, Floats, Ripmap, noise, smoothstep, to_bytes

_WIDTH = 40.0  # metres that the maps span across the road; their edges continue outwards
_FIELDS = [(0.33, 0.45, 0.18), (0.27, 0.4, 0.17), (0.45, 0.48, 0.22), (0.62, 0.55, 0.3)]


class Ground:
    def __init__(self, rng: np.random.Generator, layout: Layout, light: Light) -> None:
        self.road, self.light = layout.road, light
        self._surface = Ripmap([_surface(rng, self.road, self.light.snow)])
        self._grain = Ripmap([to_bytes(0.5 + noise(rng, 256, 256, 1.0) / 6)])
        self._lighting = Ripmap([_lighting(rng, layout, light)])

    def draw(
        self, picture: Floats, depth: Floats, view: View, vehicles: list[tuple[float, float, float]]
    ) -> None:
        """Fill `picture` `(3, size, size)` and `depth` below the horizon."""
        light, top = self.light, int(view.horizon)
        cover = np.clip(np.arange(top, view.size, dtype=np.float32) + 1 - view.horizon, 0, 1)
        z = view.camera.height / np.maximum(view.down[top:, None], view.camera.height / 400)
        x = view.right * z
        s, d = self.road.from_map(*view.to_map(x.astype(float), z.astype(float)))
        ds, dd = _footprint(s), _footprint(d)
        along, d = (s % LOOP).astype(np.float32), d.astype(np.float32)

        across = d / _WIDTH + 0.5, dd / _WIDTH
        *colour, rough = self._surface.sample(
            across[0], _wrap(along / BLOCK), across[1], ds / BLOCK
        )
        grain = sum(
            self._grain.sample(_wrap(d / tile), _wrap(along / tile), dd / tile, ds / tile)[0] - 0.5
            for tile in (12, BLOCK)
        )
        sunlit, lamplit = self._lighting.sample(across[0], along / LOOP, across[1], ds / LOOP)
        lit = light.ambient[:, None, None] + light.sun[:, None, None] * sunlit
        if light.lamps:
            beams = BEAM[:, None, None] * view.headlights(x, z)
            lit += light.lamps * (LAMP[:, None, None] * lamplit + 0.9 * beams)
        gain = 1 + grain * rough
        for middle, lane, length in vehicles:
            under = np.flatnonzero(np.abs(s - middle) < length / 2 + 1)
            outside = np.maximum(
                np.abs(s.flat[under] - middle) - length / 2, np.abs(d.flat[under] - lane) - 0.9
            )
            gain.flat[under] *= 0.3 + 0.7 * smoothstep(outside * 1.6 + 0.3)

        clear, haze = light.clearness(np.hypot(x, z)), light.haze[:, None, None]
        ground = np.array(colour) * lit * (gain * clear) + haze * (1 - clear)
        picture[:, top:] += (ground - picture[:, top:]) * cover[:, None]
        below = view.down > 0
        depth[below] = view.camera.height / view.down[below, None]


def _wrap(x: Floats) -> Floats:
    return x - np.floor(x)


def _footprint(values: Floats) -> Floats:
    down, right = np.gradient(values.astype(np.float32))
    return np.maximum(np.abs(down), np.abs(right))


def _surface(rng: np.random.Generator, road: Road, snow: bool) -> Floats:
    """One block from above: RGB, and how strongly the grain shows."""
    rows, columns = 512, 1024
    tile = np.empty((rows, columns, 4), np.float32)

    def paint(
        colour: Colour, d0: float, d1: float, s0: float = 0, s1: float = BLOCK, rough: float = 0.3
    ) -> None:
        left, right = sorted(round((d / _WIDTH + 0.5) * columns) for d in (d0, d1))
        tile[round(s0 / BLOCK * rows) : round(s1 / BLOCK * rows), left:right] = (*colour, rough)

    edge, town = road.edge, road.style.town
    asphalt = rng.uniform(0.27, 0.46) * rng.uniform(0.98, 1.03, 3)
    white = (0.88, 0.88, 0.85)
    paving = np.array(white if snow else (0.6, 0.58, 0.55)) * rng.uniform(0.85, 1.05)
    field = white if snow else _FIELDS[rng.integers(2 if town else len(_FIELDS))]
    if road.environment == "city":
        paint(paving, -_WIDTH / 2, _WIDTH / 2)
    else:
        paint(field, -_WIDTH / 2, _WIDTH / 2, rough=0.25 if snow else 0.9)
    if town:
        paint(paving, -edge - 2.6, edge + 2.6)
        for s in np.arange(0, BLOCK, 2):
            paint(paving * 0.85, -edge - 2.6, edge + 2.6, s, s + 0.2)
        paint(paving * 1.2, -edge - 0.25, edge + 0.25)
        paint(asphalt * 0.6, -edge - 0.08, edge + 0.08)
        paint(asphalt, -_WIDTH / 2, _WIDTH / 2, 1.5, CROSS_STREET - 1.5)
    else:
        paint(paving * (0.95, 0.88, 0.75), -edge - 0.7, edge + 0.7, rough=0.9)
    paint(asphalt, -edge, edge)
    for s, d, length, width, tone in rng.random((9, 5)):  # repairs
        left, start = (2 * d - 1) * (edge - 2) - 1, s * (BLOCK - 9)
        paint(
            asphalt * (0.82 + 0.3 * tone), left, left + 0.6 + 2 * width, start, start + 8 * length
        )
    d = (np.arange(columns) / columns - 0.5) * _WIDTH
    from_lane = np.abs(np.abs(d)[:, None] - road.lanes).min(1)
    tile[..., :3] *= 1 - 0.11 * np.exp(-np.square((from_lane - 0.85) / 0.35))[:, None]  # tyre wear

    def line(colour: Colour, d: float, period: float = BLOCK, length: float = BLOCK) -> None:
        for s in np.arange(CROSS_STREET + 6 if town else 0, BLOCK, period):
            paint(colour, d - 0.075, d + 0.075, s, s + length)

    centre = (0.88, 0.7, 0.18) if rng.random() < 0.5 else white
    if road.median or (len(road.lanes) > 1 or rng.random() < 0.3):
        line(centre, road.median + 0.15)
        line(centre, -road.median - 0.15)
    else:
        line(centre, 0, 8, 3.2)
    for side in (-1, 1):
        for lane in road.lanes[:-1]:
            line(white, side * (lane + LANE / 2), *((6, 2.5) if town else (12, 4)))
        if road.environment != "residential":
            line(white, side * (road.lanes[-1] + LANE / 2))
    if road.environment == "city":
        for stripe in np.arange(0.4 - edge, edge - 0.6, 1.1):
            paint(white, stripe, stripe + 0.55, CROSS_STREET, CROSS_STREET + 3.5)
    if town:
        paint(white, 0.2, road.lanes[-1] + LANE / 2, BLOCK - 1.5, BLOCK - 1)
    return to_bytes(tile)


def _lighting(rng: np.random.Generator, layout: Layout, light: Light) -> Floats:
    """The whole loop from above: how much sunlight and how much lamplight reach the ground."""
    rows, columns = 2048, 128
    scale, middle = np.array([columns / _WIDTH, rows / LOOP]), np.array([_WIDTH / 2, 0])
    bearing, length = light.sun_bearing, light.shadow_length
    away = -length * np.array([np.sin(bearing), np.cos(bearing)])
    solid, leaves, lamps = np.zeros((3, rows, columns), np.float32)
    for shadow in layout.shadows:
        base = np.array([(d, s) for d in shadow.d for s in shadow.s]) + middle
        if shadow.leafy:
            centre = (base.mean(0) + 0.6 * shadow.height * away) * scale
            cv2.ellipse(leaves, (centre, np.ptp(base, axis=0) * scale, 0), 1, -1)
        else:
            corners = np.vstack([base, base + shadow.height * away]) * scale
            cv2.fillConvexPoly(solid, cv2.convexHull(corners.astype(np.int32)), 1)
    for s, d in layout.lamps:
        cv2.circle(lamps, ((np.array([d, s]) + middle) * scale).astype(int).tolist(), 15, 0.7, -1)
    shade = np.maximum(solid, leaves * (rng.random((rows, columns), np.float32) < 0.8))
    sunlit = 1 - cv2.GaussianBlur(shade, (0, 0), 0.8)
    sunlit[:, [0, -1]] = sunlit.mean()
    return to_bytes(np.dstack([sunlit, cv2.GaussianBlur(lamps, (0, 0), 8)]))
