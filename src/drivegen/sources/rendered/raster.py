"""Draws upright, partly transparent panels over a picture, with no loop over the panels.

A level camera sees an upright panel at one depth in each column. So panels are cut into *spans*,
one for each column they cross, and spans into *fragments*, one for each pixel. Each pixel's
fragments are then blended from front to back.
"""

from dataclasses import dataclass

import numpy as np

from drivegen.sources.rendered.camera import View
from drivegen.sources.rendered.light import BEAM, Light
from drivegen.sources.rendered.texture import Floats, Ripmap

_NEAR = 0.3  # metres
_OVERLAP = 0.3  # pixels added to both ends, so that no sky shows where two walls meet
_GLARE = 3.2  # a lamp's brightness, where white is 1


@dataclass(frozen=True)
class Panels:
    x: Floats  # (N, 2): metres to the camera's right, at each end
    z: Floats  # (N, 2): metres ahead
    height: Floats
    picture: Floats  # index into the ripmaps; negative hides the panel
    sunlit: Floats  # 0 to 1
    lights: Floats  # 1 where its lamps are on
    opacity: Floats


def draw_panels(
    picture: Floats,
    depth: Floats,
    panels: Panels,
    surfaces: Ripmap,
    glows: Ripmap | None,
    view: View,
    light: Light,
) -> None:
    """Blend `panels` into `picture` `(3, size, size)` and `depth` `(size, size)`."""
    size = view.size
    panel, column, cover, u, du, x, z = _spans(panels, view)
    bottom = view.horizon + view.fy * view.camera.height / z
    tall = view.fy * panels.height[panel].astype(np.float32) / z
    span, row, row_cover = _cells(bottom - tall, bottom, size)
    if not len(span):
        return

    # Within a span, the atlas row is linear in the pixel row.
    first, last = surfaces.row(np.array([[0], [1]], np.float32), 1 / tall, panels.picture[panel])
    step = ((last - first + 1) / tall).astype(np.float32)
    rows = (row + 0.5 - (bottom - tall)[span]) * step[span] - 0.5
    first, last = first.astype(np.float32)[span], last.astype(np.float32)[span]
    rows = np.clip(first + rows, first, last)
    columns = surfaces.column(u, du)[span]
    texels = surfaces.fetch(columns, rows)
    share = row_cover * (cover * panels.opacity[panel] / 255).astype(np.float32)[span]
    alpha = texels[3] * share

    pixel = row.astype(np.intp) * size + column[span]
    reaching, left = _transmit(pixel, alpha, size * size)
    solid = (reaching >= 0.5) & (reaching * (1 - alpha) < 0.5)
    depth.ravel()[pixel[solid]] = z[span[solid]]

    clear = light.clearness(np.hypot(x, z))
    lit = light.ambient[:, None] + light.sun[:, None] * panels.sunlit[panel]
    lit = (lit + BEAM[:, None] * (0.8 * light.lamps * view.headlights(x, z))) * clear
    colour = texels[:3] * lit.astype(np.float32).take(span, axis=1)
    colour += light.haze[:, None] * (texels[3] * (1 - clear)[span])
    if glows is not None:
        shining = _GLARE * light.lamps * panels.lights[panel] * np.sqrt(clear)
        colour += glows.fetch(columns, rows)[:3] * shining.astype(np.float32)[span]
    colour *= reaching * share
    for plane, fragments in zip(picture.reshape(3, -1), colour, strict=True):
        plane[:] = plane * left + np.bincount(pixel, fragments, size * size)


def _spans(panels: Panels, view: View) -> tuple[Floats, ...]:
    """Panel, column, coverage, `u` with its footprint, `x` and `z` of each span, nearest first."""
    shown = np.flatnonzero((panels.z.max(1) > _NEAR) & (panels.picture >= 0))
    x, z = panels.x[shown], panels.z[shown]
    dx, dz = np.diff(x), np.diff(z)
    clipped_z = np.maximum(z, _NEAR)
    clipped_x = x + (clipped_z - z) * dx / np.where(dz == 0, 1, dz)
    ends = view.size / 2 + view.fx * clipped_x / clipped_z
    left, right = ends.min(1), ends.max(1)
    overlap = np.minimum(_OVERLAP, 0.2 * (right - left))
    which, column, cover = _cells(left - overlap, right + overlap, view.size)

    slope = (np.clip(column + 0.5, left[which], right[which]) - view.size / 2) / view.fx
    x0, z0, dx, dz = x[which, 0], z[which, 0], dx[which, 0], dz[which, 0]
    crossing = slope * dz - dx
    crossing[crossing == 0] = 1e-9  # seen exactly edge on
    u = np.clip((x0 - slope * z0) / crossing, 0, 1)
    depth = np.maximum(z0 + u * dz, _NEAR)
    du = np.abs(depth / crossing) / view.fx
    order = np.argsort(depth, kind="stable")
    values = (value[order].astype(np.float32) for value in (cover, u, du, slope * depth, depth))
    return shown[which[order]], column[order].astype(np.intp), *values


def _cells(start: Floats, stop: Floats, size: int) -> tuple[Floats, Floats, Floats]:
    """Cut intervals at whole pixels: each piece's interval, its pixel and its share of that."""
    start, stop = np.clip(start, 0, size), np.clip(stop, 0, size)
    first = np.floor(start)
    counts = (np.ceil(stop) - first).astype(np.intp)
    which = np.repeat(np.arange(len(counts)), counts)
    offset = np.cumsum(counts) - counts - first.astype(np.intp)
    cell = (np.arange(len(which)) - offset[which]).astype(start.dtype)
    return which, cell, np.minimum(cell + 1, stop[which]) - np.maximum(cell, start[which])


def _transmit(pixel: Floats, alpha: Floats, pixels: int) -> tuple[Floats, Floats]:
    """The share of light that reaches the camera from each fragment, and from behind them all."""
    absorbed = np.log(np.maximum(1 - alpha, 1e-3))
    total = np.bincount(pixel, absorbed, pixels)
    order = np.argsort(pixel.astype(np.min_scalar_type(pixels - 1)), kind="stable")
    running = np.empty(len(pixel))
    running[order] = np.cumsum(absorbed[order], dtype=float)
    in_front = running - absorbed - (np.cumsum(total) - total)[pixel]
    return np.exp(in_front.astype(np.float32)), np.exp(total)
