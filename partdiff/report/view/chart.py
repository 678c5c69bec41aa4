"""A bar chart of errors, with an axis that fits them."""

from __future__ import annotations

import math
from typing import NamedTuple

_MOST_TICKS = 5
_WIDEST_LINEAR = 100
"""The ratio of the largest to the smallest bar, beyond which a linear axis hides the small."""
_LEAST = 1e-12


class Bar(NamedTuple):
    place: int
    """Its position from the left."""
    value: float | None
    """None if it is not finite, which fills the chart."""
    label: str
    is_marked: bool


class Tick(NamedTuple):
    label: str
    height: float


class Chart:
    def __init__(self, title: str, bars: list[Bar], places: int, may_be_logarithmic: bool) -> None:
        self.title, self.bars, self.places = title, bars, places
        values = [max(bar.value, _LEAST) for bar in bars if bar.value] or [1.0]
        least, greatest = min(values), max(values)
        self.is_logarithmic = may_be_logarithmic and greatest > _WIDEST_LINEAR * least
        if self.is_logarithmic:
            self._marks = _powers_of_ten(least, greatest)
        else:
            self._marks = _round_numbers(greatest)

    @property
    def ticks(self) -> list[Tick]:
        labels = (f"{mark:.3g}".replace("e-0", "e-").replace("e+0", "e") for mark in self._marks)
        return list(map(Tick, labels, map(self.height, self._marks)))

    def height(self, value: float | None) -> float:
        """As a share of the chart's."""
        bottom, top = self._marks[0], self._marks[-1]
        if value is None:
            return 1.0
        if self.is_logarithmic:
            return math.log(max(value, bottom) / bottom) / math.log(top / bottom)
        return value / top


def _powers_of_ten(least: float, greatest: float) -> list[float]:
    """Evenly apart, from below the least to the greatest or above."""
    lowest, highest = math.ceil(math.log10(least)) - 1, math.ceil(math.log10(greatest))
    step = math.ceil((highest - lowest) / _MOST_TICKS)
    return [10.0**power for power in reversed(range(highest, lowest - step, -step))]


def _round_numbers(greatest: float) -> list[float]:
    """From 0 to the greatest or above, in steps of 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(greatest / _MOST_TICKS))
    step = next(
        power * each for each in (1, 2, 5, 10, 20) if power * each * _MOST_TICKS >= greatest
    )
    return [step * number for number in range(math.ceil(greatest / step) + 1)]
