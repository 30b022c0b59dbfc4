"""The nearest other references of each reference, from which its local density follows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcase_asd.support.parallel import threaded_map

Values = NDArray[np.float32]

_VALUES_PER_BLOCK = 2**18  # distances are computed in blocks that fit the processor's cache


class Neighbours(NamedTuple):
    """Both are shaped (bands, references, count), nearest first."""

    numbers: NDArray[np.intp]
    squared: Values


def nearest_others(bands: Sequence[Values], count: int) -> Neighbours:
    """:param bands: each shaped (references, size)."""
    everyone = np.arange(len(bands[0]))
    found = list(
        threaded_map(lambda points: _search(points, everyone, np.zeros(len(points), bool), count), bands, chunk=1)
    )
    return Neighbours(np.stack([numbers for numbers, _ in found]), np.stack([squared for _, squared in found]))


def nearest_kept(bands: Sequence[Values], known: Neighbours, left_out: NDArray[np.bool_], count: int) -> Neighbours:
    """The neighbours once some references are left out. Only a reference that loses too many is searched again."""
    is_lost = left_out[known.numbers]
    first_kept = is_lost.argsort(axis=2, kind="stable")[:, :, :count]
    numbers = np.take_along_axis(known.numbers, first_kept, axis=2)
    squared = np.take_along_axis(known.squared, first_kept, axis=2)
    lacks = ((~is_lost).sum(axis=2) < count) & ~left_out
    for band in np.flatnonzero(lacks.any(axis=1)).tolist():
        rows = np.flatnonzero(lacks[band])
        numbers[band, rows], squared[band, rows] = _search(bands[band], rows, left_out, count)
    return Neighbours(numbers, squared)


def _search(
    points: Values, rows: NDArray[np.intp], left_out: NDArray[np.bool_], count: int
) -> tuple[NDArray[np.intp], Values]:
    norms = np.square(points).sum(axis=1)
    penalties, across = np.where(left_out, np.float32(np.inf), norms), np.ascontiguousarray(-2 * points.T)
    numbers, squared = np.empty((len(rows), count), np.intp), np.empty((len(rows), count), np.float32)
    step = max(32, _VALUES_PER_BLOCK // len(points))
    for first in range(0, len(rows), step):
        own, here = rows[first : first + step], slice(first, first + step)
        block, lines = points[own] @ across, np.arange(len(own))  # squared distances, but for each row's own norm
        block += penalties
        block[lines, own] = np.inf
        for rank in range(count):  # for a few neighbours this is many times faster than a partition
            numbers[here, rank] = nearest = block.argmin(axis=1)
            squared[here, rank] = block[lines, nearest] + norms[own]
            block[lines, nearest] = np.inf
    return numbers, squared
