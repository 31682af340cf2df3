"""What stands along the road and drives on it, as upright textured panels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from drivegen.sources.rendered.art import Artist, Sprite
from drivegen.sources.rendered.road import BLOCK, CROSS_STREET, LOOP, Road

NOTHING = -1  # the picture on a side that is never seen
PANEL = np.dtype(
    [
        ("anchor", float),  # `s` of the thing that it belongs to, at time 0
        ("s", float, 2),  # of its left and right ends as its face is seen, from the anchor
        ("d", float, 2),
        ("height", float),
        ("face", int),
        ("back", int),
        ("spread", float),  # if not 0, it turns to the camera and is this wide
        ("speed", float),
        ("leads", bool),  # it keeps ahead of our car
        ("lights", float),
    ]
)


@dataclass(frozen=True)
class Shadow:
    """The footprint and height of something that casts one."""

    s: tuple[float, float]
    d: tuple[float, float]
    height: float
    leafy: bool = False


class Layout:
    def __init__(self, rng: np.random.Generator, road: Road, snow: bool, traffic: bool) -> None:
        self.road = road
        self.shadows: list[Shadow] = []
        self.lamps: list[tuple[float, float]] = []  # `s` and `d` under each
        self._rng, self._artist = rng, Artist(rng, snow)
        self.sprites: list[Sprite] = []
        self.panels: list[tuple[object, ...]] = []  # rows of `PANEL`
        self.vehicles: list[tuple[float, ...]] = []  # anchor, d, length, speed, leads

        artist = self._artist
        self._trees = self._keep(artist.tree(), artist.tree(), artist.tree(), artist.conifer())
        self._cars = [self._keep(*artist.car()) for _ in range(5)]
        {
            "highway": self._highway,
            "city": self._city,
            "residential": self._residential,
            "rural": self._rural,
        }[road.environment]()
        if traffic:
            self._traffic()

    def _highway(self) -> None:
        artist, edge = self._artist, self.road.edge
        barrier, rail = self._keep(artist.barrier(), artist.rail())
        self._line(barrier, 0, 0.85)
        for side in (-1, 1):
            self._line(rail, side * (edge + 0.3), 0.75)
            self._woods(side, edge + 7, self._rng.uniform(5, 16))
        self._signs(edge + 4, big=True)
        if self._rng.random() < 0.6:
            self._street_lamps(48, height=11)

    def _rural(self) -> None:
        artist, edge, rng = self._artist, self.road.edge, self._rng
        fence, bush = self._keep(artist.fence(), artist.tree(trunk=-0.15))
        barn = self._keep(*artist.house())
        for side in (-1, 1):
            self._woods(side, edge + 4.5, rng.choice([4, 7, 25]))
            if rng.random() < 0.6:
                self._line(fence, side * (edge + 2.5), 1.2)
            for s in self._along(16):
                self._plant(bush, s, side * (edge + rng.uniform(3.5, 9)), rng.uniform(1, 2.2), 1.7)
            for s in self._along(260):
                self._building(barn[1], barn[0], s, 9, side, edge + rng.uniform(12, 25), 13, 7)
        self._signs(edge + 1.2, big=False)

    def _city(self) -> None:
        artist, edge, rng = self._artist, self.road.edge, self._rng
        storeys = rng.integers(3, rng.choice([6, 9, 12]), 7)
        facades = self._keep(*(artist.facade(int(floors)) for floors in storeys))
        walkers = self._keep(artist.walker(), artist.walker())
        for side in (-1, 1):
            for block in np.arange(0, LOOP, BLOCK):
                cuts = np.linspace(CROSS_STREET + 3, BLOCK - 3, rng.integers(5, 8))
                for s, length in zip(block + cuts, np.diff(cuts), strict=False):
                    kind, front = rng.integers(len(facades)), edge + rng.uniform(3.6, 5.5)
                    wall, height = facades[kind], 3.3 * storeys[kind]
                    self._building(wall, wall, s, length, side, front, 16, height)
            for s in self._along(rng.uniform(18, 60)):
                self._plant(rng.choice(self._trees[:3]), s, side * (edge + 1.3), 6.5, 0.7)
            for s in self._along(22):
                self._plant(rng.choice(walkers), s, side * (edge + rng.uniform(1, 3)), 1.75, 0.33)
        self._street_furniture(32)

    def _residential(self) -> None:
        artist, edge, rng = self._artist, self.road.edge, self._rng
        houses = [self._keep(*artist.house()) for _ in range(4)]
        (bush,) = self._keep(artist.tree(trunk=-0.15))
        for side in (-1, 1):
            for block in np.arange(0, LOOP, BLOCK):
                for s in block + np.linspace(CROSS_STREET + 4, BLOCK - 15, 5):
                    eaves, gable = houses[rng.integers(len(houses))]
                    front, height = edge + rng.uniform(7, 10), rng.uniform(6.5, 8.5)
                    self._building(gable, eaves, s, 10, side, front, 9, height)
            for s in self._along(rng.uniform(11, 22)):
                d = edge + rng.choice([3.2, 4.5, 22, 26])
                self._plant(rng.choice(self._trees), s, side * d, rng.uniform(6, 11), 0.8)
            for s in self._along(8):
                self._plant(bush, s, side * (edge + rng.uniform(3.5, 6)), rng.uniform(0.9, 1.7), 2)
        self._street_furniture(48)

    def _street_furniture(self, lamp_spacing: float) -> None:
        self._street_lamps(lamp_spacing, height=8.5)
        self._signs(self.road.edge + 0.6, big=False)
        for side in (-1, 1):
            for s in self._along(self._rng.uniform(12, 45), least=6):
                self._car(s, side * (self.road.edge - 1.05), 0, lights=0)

    def _traffic(self) -> None:
        road, rng = self.road, self._rng
        lorry = self._keep(*self._artist.lorry())
        slow, fast = road.style.speed
        for d in (*road.lanes, *-road.lanes):
            if d == road.lane:
                continue
            speed = np.sign(d) * rng.uniform(slow + 1, fast)
            for s in self._along(fast * rng.uniform(2, 7), least=14):
                if rng.random() < (0.05 if road.style.town else 0.18):
                    self._vehicle(lorry, s, d, speed, (9.0, 2.45, 3.5))
                else:
                    self._car(s, d, speed)
        if rng.random() < 0.6:
            self._car(rng.uniform(7, 16), road.lane + rng.uniform(-0.3, 0.3), 0, leads=True)

    def _car(
        self, s: float, d: float, speed: float, lights: float = 1, leads: bool = False
    ) -> None:
        pictures = self._cars[self._rng.integers(len(self._cars))]
        size = (4.4, 1.8, self._rng.uniform(1.4, 1.75))
        self._vehicle(pictures, s, d, speed, size, lights, leads)

    def _vehicle(
        self,
        pictures: list[int],
        s: float,
        d: float,
        speed: float,
        size: tuple[float, float, float],
        lights: float = 1,
        leads: bool = False,
    ) -> None:
        flank, tail, nose, *cabin = pictures
        screen, inside = cabin or (NOTHING, NOTHING)
        length, width, height = size
        forward, right = np.sign(d) * length / 2, np.sign(d) * width / 2
        across = (d - right, d + right)
        for along, ds, face, back in (
            ((-forward, forward), (d + right,) * 2, flank, flank),
            ((-forward, forward), (d - right,) * 2, flank, flank),
            ((-forward,) * 2, across, tail, inside),
            ((forward,) * 2, across, inside, nose),
            ((-0.62 * forward,) * 2, across, screen, screen),
            ((0.28 * forward,) * 2, across, screen, screen),
        ):
            self.panels.append((s, along, ds, height, face, back, 0, speed, leads, lights))
        self.vehicles.append((s, d, length, speed, leads))

    def _woods(self, side: int, nearest: float, spacing: float) -> None:
        rng = self._rng
        mix = rng.dirichlet(np.ones(len(self._trees)))
        for s in self._along(spacing):
            tree, d = rng.choice(self._trees, p=mix), nearest + rng.exponential(11)
            self._plant(tree, s, side * d, rng.uniform(7, 14), 0.8)
        for s in self._along(14):
            self._plant(rng.choice(self._trees), s, side * rng.uniform(45, 110), 12, 1.1)

    def _street_lamps(self, spacing: float, height: float) -> None:
        (lamp,) = self._keep(self._artist.lamp())
        for side in (-1, 1):
            post = self.road.edge + 0.9
            for s in np.arange(CROSS_STREET + 2, LOOP, spacing) + (side > 0) * spacing / 2:
                self._stand(s, (0, 0), (side * (post - 4), side * post), height, lamp, lamp)
                self.lamps.append((s, side * (post - 3.5)))

    def _signs(self, d: float, big: bool) -> None:
        width, height = (4.5, 5.5) if big else (0.75, 2.8)
        signs = [self._keep(*self._artist.sign(big)) for _ in range(2)]
        for s in self._along(150 if big else 70):
            face, back = signs[self._rng.integers(2)]
            self._stand(s, (0, 0), (d - width / 2, d + width / 2), height, face, back)

    def _building(
        self,
        front: int,
        end: int,
        s: float,
        length: float,
        side: int,
        d: float,
        depth: float,
        height: float,
    ) -> None:
        near, far = side * d, side * (d + depth)
        left, right = sorted((near, far))
        self._stand(s, (0, length), (near, near), height, front, front)
        self._stand(s, (0, 0), (left, right), height, end, NOTHING)
        self._stand(s, (length, length), (right, left), height, end, NOTHING)
        self.shadows.append(Shadow((s, s + length), (left, right), height))

    def _line(self, picture: int, d: float, height: float) -> None:
        for s in np.arange(0, LOOP, 8):
            self._stand(s, (0, 8), (d, d), height, picture, picture)

    def _plant(self, picture: int, s: float, d: float, height: float, girth: float) -> None:
        self._stand(s, (0, 0), (d, d), height, picture, picture, spread=height * girth)
        radius = 0.35 * height * girth
        footprint = (s - radius, s + radius), (d - radius, d + radius)
        self.shadows.append(Shadow(*footprint, height, leafy=True))

    def _stand(
        self,
        anchor: float,
        s: tuple[float, float],
        d: tuple[float, float],
        height: float,
        face: int,
        back: int,
        spread: float = 0,
    ) -> None:
        self.panels.append((anchor, s, d, height, face, back, spread, 0, False, 1))

    def _along(self, spacing: float, least: float = 1) -> Iterator[float]:
        """Random places round the loop, `spacing` apart on average and clear of cross streets."""
        s = 0.0
        while (s := s + least + self._rng.exponential(spacing - least)) < LOOP - least:
            if not self.road.style.town or CROSS_STREET + 3 < s % BLOCK < BLOCK - 3:
                yield s

    def _keep(self, *sprites: Sprite) -> list[int]:
        self.sprites += sprites
        return list(range(len(self.sprites) - len(sprites), len(self.sprites)))
