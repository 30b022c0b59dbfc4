"""Cutting a large set of points into parts of alike ones, so that a search costs no more than in a small set."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_SAMPLE = 512
_ROUNDS = 8
_SHARED = 0.02  # of the points, which lie next to a cut and join both halves


class Cut(NamedTuple):
    """A plane through the median of the points, across the direction in which they vary most."""

    direction: NDArray[np.float32]
    border: float

    @classmethod
    def of(cls, points: NDArray[Any]) -> "Cut":
        """:param points: (count, size)."""
        sample = points[:: max(1, len(points) // _SAMPLE)].astype(np.float64)
        sample -= sample.mean(axis=0)
        direction = sample[np.square(sample).sum(axis=1).argmax()].copy()
        for _ in range(_ROUNDS):  # power iteration
            direction = (sample @ direction) @ sample
            direction /= np.linalg.norm(direction) or 1
        cut = cls(direction.astype(np.float32), 0.0)
        return cut._replace(border=float(np.median(cut.heights(points))))

    def heights(self, points: NDArray[Any]) -> NDArray[Any]:
        """Above the plane."""
        return points @ self.direction - self.border


def neighbourhoods(points: NDArray[Any], most: int) -> Iterator[NDArray[np.intp]]:
    """Sets of at most `most` positions, in rising order. Two points that are very close share one of them."""

    def parts(rows: NDArray[np.intp]) -> Iterator[NDArray[np.intp]]:
        if len(rows) <= most:
            yield rows
            return
        order = rows[Cut.of(points[rows]).heights(points[rows]).argsort(kind="stable")]
        size = int(len(rows) * (1 + _SHARED) / 2) + 1
        yield from parts(np.sort(order[:size]))
        yield from parts(np.sort(order[-size:]))

    return parts(np.arange(len(points)))
