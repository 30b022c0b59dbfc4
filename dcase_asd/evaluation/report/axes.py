"""The axes of the page's charts."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from dcase_asd.challenge.metrics import Floats

Ticks = list[tuple[float, str]]  # each tick's pixel and text

_LINE_HEIGHT, _DIGIT_WIDTH, _SPACE = 12, 7, 6  # pixels


def text_width(text: str) -> int:
    return _DIGIT_WIDTH * len(text)


@dataclass(frozen=True)
class Axis:
    """Maps values to pixels: `low` to 0 and `high` to `length`."""

    label: str
    low: float
    high: float
    length: int

    @staticmethod
    def around(label: str, values: ArrayLike, length: int) -> "Axis":
        low, high = float(np.min(values)), float(np.max(values))
        margin = max((high - low) / 25, abs(high) * 1e-6, 1e-30) if high > low else abs(high) / 10 or 1
        return Axis(label, low - margin, high + margin, length)

    def place(self, values: ArrayLike) -> Floats:
        low, high = self._scaled([self.low, self.high])
        return np.round(((self._scaled(values) - low) / (high - low)).clip(0, 1) * self.length, 1)

    def ticks(self, *, upright: bool = False) -> Ticks:
        """Only as many as have room for their text."""
        values = self._round_values()
        ticks = [(float(self.place(value)), f"{value:.12g}") for value in values]
        room = min((after[0] - before[0] for before, after in pairwise(ticks)), default=self.length)
        needed = _LINE_HEIGHT if upright else max(text_width(text) for _, text in ticks) + _SPACE
        every = math.ceil(needed / max(room, 1))
        return ticks[(values.index(0) if 0 in values else 0) % every :: every]

    def _scaled(self, values: ArrayLike) -> Floats:
        return np.asarray(values, dtype=np.float64)

    def _round_values(self) -> list[float]:
        rough = (self.high - self.low) / 5
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
        return [count * step for count in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]


class LogAxis(Axis):
    """For positive values. Each halving is equally long."""

    @staticmethod
    def around(label: str, values: ArrayLike, length: int) -> "LogAxis":
        return LogAxis(label, float(np.min(values)) / 1.05, float(np.max(values)) * 1.05, length)

    def _scaled(self, values: ArrayLike) -> Floats:
        return np.log(super()._scaled(values))

    def _round_values(self) -> list[float]:
        if self.high < 5 * self.low:
            return super()._round_values()
        powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)) + 1)
        factors = (1, 2, 5) if self.high < 100 * self.low else (1,)
        values = [factor * 10.0**power for power in powers for factor in factors]
        inside = [value for value in values if self.low <= value <= self.high]
        return inside[:: math.ceil(len(inside) / 6)]
