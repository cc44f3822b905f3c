"""Where things go in a picture: values along an axis, and labels that keep clear of each other.

Positions are shares of the picture's width or height. So a picture stretches to any screen, while
its text keeps its size.
"""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Self

MOST_TICKS = 6
CHARACTER, LINE = 7.4, 15  # px that a label takes in the smallest type


@dataclass(frozen=True)
class Axis:
    """An axis that runs from its first tick to its last."""

    ticks: list[float]
    logarithmic: bool = False

    @classmethod
    def linear(cls, values: Sequence[float], whole: bool = False) -> Self:
        """Evenly spaced round numbers that enclose the values."""
        low, high = min(values), max(values)
        rough = max((high - low) / (MOST_TICKS - 1), 1 if whole else 0.01)
        power = 10 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        first = math.floor(low / step)
        last = max(math.ceil(high / step), first + 1)
        return cls([round(step * number, 2) for number in range(first, last + 1)])

    @classmethod
    def log(cls, values: Sequence[float]) -> Self:
        """Ticks such as 1, 2, 5, 10, or fewer on a long axis, that enclose values of 1 or more."""
        low, high = max(1, min(values)), max(2, *values)
        first, last = math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1
        for factors in ((1, 2, 5), (1, 3), (1,)):
            marks = [10.0**power * by for power, by in product(range(first, last + 1), factors)]
            start = max(mark for mark in marks if mark <= low)
            stop = min(mark for mark in marks if mark >= high and mark > start)
            ticks = [mark for mark in marks if start <= mark <= stop]
            if len(ticks) <= MOST_TICKS:
                break
        stride = math.ceil((len(ticks) - 1) / (MOST_TICKS - 1))
        if stride > 1:
            ticks = [10.0**power for power in range(first, last + stride - 1, stride)]
        return cls(ticks, logarithmic=True)

    def at(self, value: float) -> float:
        """How far along the axis a value lies, from 0 to 1."""
        low, high = self.ticks[0], self.ticks[-1]
        if self.logarithmic:
            return math.log(value / low) / math.log(high / low)
        return (value - low) / (high - low)

    def label(self, tick: float) -> str:
        """A tick in few characters."""
        if tick >= 1e9:
            return f"{tick:.0e}".replace("e+0", "e").replace("e+", "e")
        if tick >= 1e6:
            return f"{tick / 1e6:g}M"
        return f"{tick / 1e3:g}k" if tick >= 1e4 else f"{tick:,g}"


def _width(label: str) -> float:
    return CHARACTER * sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in label) + 6


def room_for(
    labels: Iterable[tuple[str, float, float]], widths: Sequence[int], height: int
) -> list[int | None]:
    """For each label at (x, y), the least of a picture's `widths` at which it covers no other.

    Earlier labels go first. A label at x has that share of itself to the left of its point, so it
    never leaves the picture.
    """
    sized = [(_width(label), x, y * height) for label, x, y in labels]
    least: list[int | None] = [None] * len(sized)
    for width in widths:
        boxes = [(x * (width - size), x * (width - size) + size, y) for size, x, y in sized]
        taken = [box for box, shown in zip(boxes, least, strict=True) if shown]
        for number, (left, right, y) in enumerate(boxes):
            covers = any(
                abs(y - v) < LINE and left < stop and start < right for start, stop, v in taken
            )
            if not least[number] and not covers:
                least[number] = width
                taken.append(boxes[number])
    return least
