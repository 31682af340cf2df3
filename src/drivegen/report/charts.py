"""Line charts, laid out in percent so that the page can draw them at any width."""

import math
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Series:
    name: str
    x: Sequence[float]
    y: Sequence[float]
    baseline: bool = False  # drawn dashed


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    step: float

    def place(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2)

    def ticks(self) -> list[tuple[float, str]]:
        """The place and label of each."""
        first, last = math.ceil(self.low / self.step - 1e-9), int(self.high / self.step + 1e-9)
        values = (round(n * self.step, 9) for n in range(first, last + 1))
        return [(self.place(value), f"{value:,g}") for value in values]


@dataclass(frozen=True)
class Chart:
    title: str
    hint: str
    series: Sequence[Series]
    x: Axis
    y: Axis

    def path(self, series: Series) -> str:
        """SVG path data in a 100×100 box. A single point draws as a dot."""
        pairs = zip(series.x, series.y, strict=True)
        points = [f"{self.x.place(x):g},{100 - self.y.place(y):g}" for x, y in pairs]
        return f"M{points[0]}L{' '.join(points)}"


def make_chart(title: str, hint: str, series: Sequence[Series]) -> Chart:
    """A chart whose x axis starts at 0 and whose y axis ends on round numbers."""
    end = max(max(line.x) for line in series) or 1.0
    low, high = min(min(line.y) for line in series), max(max(line.y) for line in series)
    step = _round_step(max(high - low, abs(high) / 100, 0.001))  # a flat line still needs a range
    bottom = math.floor(low / step) * step
    top = max(math.ceil(high / step) * step, bottom + step)
    return Chart(title, hint, series, Axis(0, end, _round_step(end)), Axis(bottom, top, step))


def _round_step(span: float) -> float:
    """1, 2 or 5 times a power of ten, which cuts `span` into six parts at most."""
    power = 10.0 ** math.floor(math.log10(span / 6))
    return next(power * factor for factor in (1, 2, 5, 10) if span / (power * factor) <= 6)
