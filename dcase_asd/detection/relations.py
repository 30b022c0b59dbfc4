"""Which clips hold the same sound, in whole or in part."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcase_asd.challenge.metrics import Floats
from dcase_asd.data.dataset import Clip
from dcase_asd.detection.halving import neighbourhoods
from dcase_asd.features.profile import Profile, SoundProfile, sounds

Pair = tuple[int, int]  # positions of two clips, the smaller first

# Two recordings of even the steadiest noise differ by about 1 dB, divided by the root of their seconds.
_COPY_DECIBELS = 0.2
_COPY_SHARE = 0.02  # of the usual difference between embeddings, but within what rounding does:
_ROUNDING = (1e-5, 2e-3)  # that of float32, and that of float16 or of a GPU
_FEWEST_VALUES_FOR_A_PATTERN = 16
_FEWEST_SHARED_LANDMARKS = 3
_MOST_CLIPS_WITH_A_LANDMARK = 64  # more means a sound that repeats exactly, such as a generated tone
_COMPARED_NEIGHBOUR, _FAR_CLOSER = 8, 0.55
_LARGEST_NAMED_SHARE = 1 / 6
_ROWS_PER_BLOCK, _MOST_COMPARED = 128, 4000


def copies(profiles: Sequence[Profile]) -> set[Pair]:
    """The same sound in another file, perhaps in another format, at another rate or with another gain."""
    if not sounds(profiles):
        return _same_embeddings(_outlines(profiles))
    seconds = np.array([profile.seconds for profile in sounds(profiles)])
    close = _closer_than(_outlines(profiles), _COPY_DECIBELS / np.sqrt(seconds))
    return {(one, other) for one, other in close if abs(seconds[one] - seconds[other]) < 0.01}


def _same_embeddings(values: Floats) -> set[Pair]:
    """Equal but for rounding and a gain. `values` is shaped (clips, size)."""
    if values.shape[1] < _FEWEST_VALUES_FOR_A_PATTERN:  # so few values may be close by chance
        firsts: dict[bytes, int] = {}
        pairs = {(firsts.setdefault(row.tobytes(), number), number) for number, row in enumerate(values)}
        return {(first, later) for first, later in pairs if first != later}
    patterns = values - values.mean(axis=1, keepdims=True)
    patterns /= np.maximum(patterns.std(axis=1, keepdims=True), np.finfo(float).tiny)
    usual = np.sqrt(patterns.var(axis=0).mean())
    return _closer_than(patterns, np.full(len(values), np.clip(_COPY_SHARE * usual, *_ROUNDING)))


def _closer_than(points: Floats, limits: Floats) -> set[Pair]:
    return {pair for block in _distances(points) for pair in block.closer_than(limits[block.rows, None])}


def overlaps(profiles: Sequence[SoundProfile]) -> set[Pair]:
    """Clips that share a stretch of sound, as overlapping cuts and lossy copies do."""
    if not profiles:
        return set()
    # A landmark is known by its signs and by the time to the next one.
    marks = np.concatenate([np.diff(one.landmark_times) * 2**16 + one.landmark_signs[:-1] for one in profiles])
    numbers = np.repeat(np.arange(len(profiles)), [len(one.landmark_times[:-1]) for one in profiles])
    times = np.concatenate([one.landmark_times[:-1] for one in profiles])
    places = np.column_stack([numbers, times])[marks.argsort(kind="stable")]
    counts = np.unique(marks, return_counts=True)[1]
    repeated = (counts > 1) & (counts <= _MOST_CLIPS_WITH_A_LANDMARK)
    shared = Counter(
        (one, other, time - other_time)
        for end, count in zip(counts.cumsum()[repeated], counts[repeated], strict=True)
        for (one, time), (other, other_time) in combinations(places[end - count : end].tolist(), 2)
        if one != other
    )
    return {(one, other) for (one, other, _), count in shared.items() if count >= _FEWEST_SHARED_LANDMARKS}


def near_twins(profiles: Sequence[Profile]) -> set[Pair]:
    """Clips that are far more alike than their other neighbours are, as pieces of one recording are."""
    if len(profiles) <= 2 * _COMPARED_NEIGHBOUR:
        return set()
    pairs = set()
    for block in _distances(_outlines(profiles)):
        usual = np.partition(block.distances, _COMPARED_NEIGHBOUR, axis=1)[:, _COMPARED_NEIGHBOUR, None]
        pairs |= block.closer_than(_FAR_CLOSER * usual)
    return pairs


def named_alike(names: Sequence[str]) -> set[Pair]:
    """Clips whose names differ only in their suffix, or in a last number, such as take7_01 and take7_02.

    A large share of the clips with one name is a way of counting or a mode of the machine, and not one recording.
    """
    by_stem: dict[str, list[int]] = defaultdict(list)
    for number, name in enumerate(names):
        stem = name.rpartition(".")[0]
        by_stem[f"{stem}."].append(number)
        by_stem[re.sub(r"[\W_]*\d*\W*$", "", stem)].append(number)
    small = [numbers for numbers in by_stem.values() if len(numbers) <= _LARGEST_NAMED_SHARE * len(names)]
    return {pair for numbers in small for pair in combinations(numbers, 2)}


def adjacent(clips: Sequence[Clip]) -> set[Pair]:
    """Segments that follow each other in one recording."""
    return {
        (number, number + 1)
        for number, (one, other) in enumerate(pairwise(clips))
        if one.stop and (one.source, one.path) == (other.source, other.path) and other.start <= one.stop
    }


def _outlines(profiles: Sequence[Profile]) -> Floats:
    return np.array([profile.outline for profile in profiles], np.float64)


class _Block(NamedTuple):
    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    distances: Floats  # (rows, columns)

    def closer_than(self, limits: Floats) -> set[Pair]:
        """:param limits: (rows, 1)."""
        rows, columns = np.nonzero(self.distances < limits)
        pairs = zip(self.rows[rows].tolist(), self.columns[columns].tolist(), strict=True)
        return {(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]}


def _distances(points: Floats) -> Iterator[_Block]:
    """The root mean square difference between all points that may be close."""
    points = (points - points.mean(axis=0)) / np.sqrt(points.shape[1])
    norms = np.square(points).sum(axis=1)
    for columns in neighbourhoods(points, _MOST_COMPARED):
        across = -2 * points[columns].T
        for first in range(0, len(columns), _ROWS_PER_BLOCK):
            rows = columns[first : first + _ROWS_PER_BLOCK]
            yield _Block(rows, columns, np.sqrt((points[rows] @ across + norms[rows, None] + norms[columns]).clip(0)))
