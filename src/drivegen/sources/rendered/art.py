"""Pictures of the things beside and on the road, painted from a seed."""

from typing import Self

import cv2
import numpy as np

from drivegen.sources.rendered.light import LAMP
from drivegen.sources.rendered.texture import Colour, Floats, noise, to_bytes

SIDE = 128
GLASS = (0.10, 0.14, 0.19)
DARK = (0.05, 0.05, 0.06)
STEEL = (0.42, 0.44, 0.46)
WHITE = (0.92, 0.92, 0.9)
_WALLS = [
    (0.62, 0.33, 0.25), (0.82, 0.74, 0.6), (0.6, 0.61, 0.63), (0.88, 0.86, 0.8),
    (0.45, 0.3, 0.25), (0.36, 0.46, 0.55), (0.78, 0.6, 0.42), (0.62, 0.7, 0.72),
]  # fmt: skip
_PAINTS = [
    WHITE, (0.66, 0.68, 0.71), (0.13, 0.14, 0.16), (0.68, 0.1, 0.1), (0.13, 0.27, 0.58),
    (0.35, 0.37, 0.4), (0.9, 0.7, 0.15), (0.16, 0.36, 0.3),
]  # fmt: skip
_Y, _X = np.mgrid[1 : 0 : SIDE * 1j, 0 : 1 : SIDE * 1j].astype(np.float32)


class Sprite:
    """A square to paint on, with `x` from 0 to 1 rightwards and `y` upwards."""

    def __init__(self) -> None:
        self.surface = np.zeros((SIDE, SIDE, 4), np.float32)  # RGB and opacity
        self.glow = np.zeros((SIDE, SIDE, 4), np.float32)  # light that it gives off

    def polygon(self, colour: Colour, *points: tuple[float, float], glow: Colour = ()) -> Self:
        corners = np.array([(x * SIDE - 0.5, (1 - y) * SIDE - 0.5) for x, y in points])
        outline = [corners.round().astype(np.int32)]
        cv2.fillPoly(self.surface, outline, (*map(float, colour), 1))
        cv2.fillPoly(self.glow, outline, [*map(float, glow), 0])
        return self

    def box(
        self, colour: Colour, x0: float, x1: float, y0: float, y1: float, glow: Colour = ()
    ) -> Self:
        return self.polygon(colour, (x0, y0), (x1, y0), (x1, y1), (x0, y1), glow=glow)

    def oval(self, colour: Colour, x: float, y: float, rx: float, ry: float) -> Self:
        shape = ((x * SIDE, (1 - y) * SIDE), (2 * rx * SIDE, 2 * ry * SIDE), 0)
        cv2.ellipse(self.surface, shape, (*map(float, colour), 1), -1)
        return self

    def halo(self, colour: Colour, x: float, y: float, rx: float, ry: float) -> Self:
        falloff = np.exp(-np.hypot((_X - x) / rx, (_Y - y) / ry))
        self.glow[..., :3] += falloff[..., None] * np.asarray(colour)
        return self

    def shade(self, gain: Floats) -> Self:
        self.surface[..., :3] *= gain[..., None]
        return self

    def pictures(self) -> tuple[Floats, Floats]:
        return to_bytes(self.surface), to_bytes(self.glow)


class Artist:
    """Each call paints a new variation."""

    def __init__(self, rng: np.random.Generator, snow: bool) -> None:
        self.rng, self.snow = rng, snow
        self.grain = noise(rng, SIDE, SIDE, 0.9)
        autumn = rng.random() < 0.2
        self.foliage = np.array((0.6, 0.42, 0.14) if autumn else (0.27, 0.42, 0.15))
        if snow:
            self.foliage = np.array((0.55, 0.58, 0.58))

    def pick(self, colours: list[tuple[float, float, float]]) -> Floats:
        return np.array(colours[self.rng.integers(len(colours))]) * self.rng.uniform(0.9, 1.08)

    def tree(self, trunk: float = 0.28) -> Sprite:
        """A broad-leaved tree, or with no trunk a bush."""
        rng, sprite = self.rng, Sprite()
        sprite.polygon((0.25, 0.19, 0.14), (0.465, 0), (0.535, 0), (0.515, 0.6), (0.485, 0.6))
        leaf = self.foliage * rng.uniform(0.75, 1.25, 3) ** 0.6
        middle, spread = (1 + trunk) / 2 - 0.03, (1 - trunk) / 2
        for x, y in rng.uniform(-1, 1, (22, 2)) * (0.28, spread * 0.68):
            if np.hypot(x / 0.28, y / (spread * 0.68)) > 1.1:
                continue
            for dx, dy, tone in rng.normal(0, 1, (26, 3)).clip(-2, 2):
                lit = 0.9 + 0.8 * y + 0.17 * dy + 0.08 * tone
                sprite.oval(leaf * lit, 0.5 + x + 0.075 * dx, middle + y + 0.055 * dy, 0.04, 0.03)
        return sprite.shade(1 + 0.13 * self.grain)

    def conifer(self) -> Sprite:
        sprite = Sprite().box((0.22, 0.16, 0.12), 0.47, 0.53, 0, 0.5)
        needles = np.array((0.13, 0.27, 0.16)) * self.rng.uniform(0.85, 1.25)
        for height, side, tone in self.rng.random((160, 3)):
            y, reach = 0.12 + 0.8 * height, (side - 0.5) * (1.02 - height) * 0.95
            colour = WHITE if self.snow and tone > 0.6 else needles * (0.65 + 0.8 * tone)
            sprite.polygon(colour, (0.5, y + 0.09), (0.5 + reach, y - 0.03), (0.5, y))
        return sprite.shade(1 + 0.13 * self.grain)

    def facade(self, floors: int) -> Sprite:
        rng, wall = self.rng, self.pick(_WALLS)
        sprite = Sprite().box(wall, 0, 1, 0, 1).box(wall * 0.7, 0, 1, 0.975, 1)
        bays, gap, storey = int(rng.integers(4, 8)), rng.uniform(0.08, 0.3), 0.96 / floors
        for floor in range(1, floors):
            y = floor * storey
            sprite.box(wall * 0.85, 0, 1, y, y + 0.004)
            for bay in range(bays):
                left, right = (bay + gap) / bays, (bay + 1 - gap) / bays
                self._window(sprite, left, right, y + 0.28 * storey, y + 0.82 * storey, lit=0.3)
        for left in (0.03, 0.36, 0.69):
            self._window(sprite, left, left + 0.28, 0.1 * storey, 0.68 * storey, lit=0.65)
            board = self.pick(_PAINTS)
            sprite.box(board, left, left + 0.28, 0.72 * storey, 0.95 * storey, glow=board * 0.3)
        return sprite.shade((0.82 + 0.22 * _Y) * (1 + 0.035 * self.grain))

    def house(self) -> tuple[Sprite, Sprite]:
        """The side under the eaves, and the gable end."""
        wall = self.pick(_WALLS) * 0.7 + 0.25
        roof = np.array(WHITE) if self.snow else self.pick([(0.5, 0.25, 0.2), (0.27, 0.27, 0.3)])
        front = Sprite().box(wall, 0, 1, 0, 0.6).box(wall * 0.6, 0, 1, 0.56, 0.6)
        front.box(roof, 0, 1, 0.6, 0.64).box(self.pick(_PAINTS), 0.45, 0.55, 0, 0.27)
        gable = Sprite().polygon(roof, (0, 0.58), (0, 0.64), (0.5, 1), (1, 0.64), (1, 0.58))
        gable.polygon(wall, (0, 0), (0, 0.57), (0.5, 0.93), (1, 0.57), (1, 0))
        for sprite in (front, gable):
            for x, y in ((0.14, 0.1), (0.68, 0.1), (0.14, 0.38), (0.68, 0.38)):
                sprite.box(WHITE, x - 0.015, x + 0.195, y - 0.015, y + 0.155)
                self._window(sprite, x, x + 0.18, y, y + 0.14, lit=0.45)
            sprite.shade((0.85 + 0.25 * _Y) * (1 + 0.04 * self.grain))
        return front, gable

    def car(self) -> tuple[Sprite, Sprite, Sprite, Sprite, Sprite]:
        """The flank (nose at the right), tail, nose, screen and a plain panel of one car."""
        paint = self.pick(_PAINTS)
        flank = Sprite().polygon(
            paint, (0, 0.16), (0, 0.62), (0.12, 0.66), (0.22, 1), (0.6, 1), (0.75, 0.66),
            (1, 0.56), (1, 0.16),
        )  # fmt: skip
        flank.polygon(GLASS, (0.17, 0.67), (0.24, 0.93), (0.585, 0.93), (0.7, 0.67))
        flank.box(paint * 0.7, 0.42, 0.435, 0.2, 0.95).box(DARK, 0, 1, 0.13, 0.19)
        for x in (0.19, 0.81):
            flank.oval(DARK, x, 0.22, 0.08, 0.23).oval(STEEL, x, 0.22, 0.042, 0.125)
        tail, nose = (self._end(paint, 0.62, lamp) for lamp in ((0.75, 0.04, 0.03), WHITE))
        screen = Sprite().polygon(paint, (0, 0.4), (0.02, 0.66), (0.12, 1), (0.88, 1),
                                  (0.98, 0.66), (1, 0.4))  # fmt: skip
        screen.polygon(GLASS, (0.1, 0.68), (0.18, 0.93), (0.82, 0.93), (0.9, 0.68))
        plain = Sprite().box(paint, 0, 1, 0.16, 0.58)
        gloss = 0.68 + 0.42 * _Y + 0.2 * np.exp(-np.square((_Y - 0.58) * 16))
        for sprite in (flank, tail, nose, screen, plain):
            sprite.shade(gloss)
        return flank, tail, nose, screen, plain

    def lorry(self) -> tuple[Sprite, Sprite, Sprite]:
        """Flank, tail and nose."""
        box, cab = self.pick([WHITE, WHITE, (0.2, 0.35, 0.6)]), self.pick(_PAINTS)
        flank = Sprite().box(DARK, 0, 1, 0.1, 0.3).box(box, 0, 0.79, 0.27, 1)
        flank.box(cab, 0.1, 0.7, 0.55, 0.7).box(cab, 0.8, 1, 0.14, 0.85)
        flank.box(GLASS, 0.88, 0.99, 0.52, 0.75)
        for x in (0.14, 0.27, 0.88):
            flank.oval(DARK, x, 0.14, 0.055, 0.15).oval(STEEL, x, 0.14, 0.025, 0.07)
        tail = self._end(DARK, 0.28, (0.75, 0.04, 0.03)).box(box, 0, 1, 0.29, 1)
        tail.box(box * 0.6, 0.495, 0.505, 0.29, 1)
        nose = self._end(cab, 0.34, WHITE).box(cab, 0, 1, 0.34, 0.85).box(box, 0, 1, 0.85, 1)
        nose.box(GLASS, 0.06, 0.94, 0.52, 0.78)
        for sprite in (flank, tail, nose):
            sprite.shade(0.8 + 0.2 * _Y + 0.015 * self.grain)
        return flank, tail, nose

    def lamp(self) -> Sprite:
        """A post at the right, with its arm to the left."""
        sprite = Sprite().box(STEEL, 0.9, 0.935, 0, 0.8)
        sprite.polygon(STEEL, (0.9, 0.79), (0.45, 0.84), (0.45, 0.85), (0.935, 0.805))
        sprite.box(STEEL, 0.3, 0.48, 0.828, 0.85, glow=LAMP)
        return sprite.halo(LAMP * 1.1, 0.39, 0.835, 0.075, 0.036)

    def sign(self, big: bool) -> tuple[Sprite, Sprite]:
        """Its face and its back."""
        face = Sprite()
        if big:
            board = self.pick([(0.05, 0.4, 0.25), (0.08, 0.25, 0.6)])
            face.box(STEEL, 0.15, 0.18, 0, 0.6).box(STEEL, 0.82, 0.85, 0, 0.6)
            face.box(WHITE, 0, 1, 0.5, 1).box(board, 0.02, 0.98, 0.515, 0.985)
            for y in (0.58, 0.72, 0.86):
                face.box(WHITE, 0.12, self.rng.uniform(0.5, 0.9), y, y + 0.05)
        else:
            rim = self.pick([(0.8, 0.1, 0.1), (0.1, 0.3, 0.7), (0.95, 0.75, 0.1)])
            face.box(STEEL, 0.45, 0.55, 0, 0.8).oval(rim, 0.5, 0.86, 0.49, 0.135)
            face.oval(WHITE, 0.5, 0.86, 0.33, 0.09).box(DARK, 0.35, 0.65, 0.84, 0.88)
        back = Sprite()
        back.surface = face.surface[..., 3:] * np.array((*STEEL, 1), np.float32)
        return face, back

    def walker(self) -> Sprite:
        coat = self.pick(_PAINTS) * 0.8
        sprite = Sprite().polygon(GLASS, (0.15, 0), (0.3, 0.5), (0.7, 0.5), (0.85, 0), (0.6, 0),
                                  (0.5, 0.35), (0.4, 0))  # fmt: skip
        return sprite.oval(coat, 0.5, 0.64, 0.4, 0.23).oval((0.6, 0.45, 0.35), 0.5, 0.92, 0.2, 0.07)

    def rail(self) -> Sprite:
        sprite = Sprite().box(STEEL, 0.24, 0.27, 0, 0.9).box(STEEL, 0.74, 0.77, 0, 0.9)
        return sprite.box((0.7, 0.72, 0.73), 0, 1, 0.55, 1).box(STEEL, 0, 1, 0.72, 0.82)

    def barrier(self) -> Sprite:
        sprite = (
            Sprite().box((0.7, 0.69, 0.66), 0, 1, 0, 1).box((0.55, 0.55, 0.54), 0.5, 0.505, 0, 1)
        )
        return sprite.shade(0.75 + 0.25 * _Y + 0.04 * self.grain)

    def fence(self) -> Sprite:
        wood, sprite = self.pick([WHITE, (0.45, 0.34, 0.24)]), Sprite()
        for x in (0.24, 0.74):
            sprite.box(wood, x, x + 0.025, 0, 1)
        return sprite.box(wood, 0, 1, 0.38, 0.46).box(wood, 0, 1, 0.76, 0.84)

    def _window(
        self, sprite: Sprite, x0: float, x1: float, y0: float, y1: float, lit: float
    ) -> None:
        glow = LAMP ** self.rng.uniform(0.3, 1.3) * self.rng.uniform(0.08, 0.3)
        glass = np.array(GLASS) * self.rng.uniform(0.9, 2.4)
        sprite.box(glass, x0, x1, y0, y1, glow=glow * (self.rng.random() < lit))

    def _end(self, paint: Colour, top: float, lamp: Colour) -> Sprite:
        sprite = Sprite().box(DARK, 0.03, 0.19, 0, 0.3).box(DARK, 0.81, 0.97, 0, 0.3)
        sprite.box(paint, 0, 1, 0.25 * top, top).box(DARK, 0, 1, 0.2 * top, 0.36 * top)
        sprite.box(WHITE, 0.38, 0.62, 0.5 * top, 0.63 * top)
        for x in (0.03, 0.76):
            sprite.box(lamp, x, x + 0.21, 0.7 * top, 0.88 * top, glow=lamp)
        return sprite
