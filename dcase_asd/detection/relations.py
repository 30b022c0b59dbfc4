"""Which clips hold the same sound, in whole or in part."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

import numpy as np
from numpy.typing import NDArray

from dcase_asd.data.dataset import Clip
from dcase_asd.features.profile import Profile

Pair = tuple[int, int]  # positions of two clips, the smaller first

# Two recordings of even the steadiest noise differ by about 1 dB, divided by the root of their seconds.
_COPY_DECIBELS = 0.2
_FEWEST_SHARED_LANDMARKS = 3
_MOST_CLIPS_WITH_A_LANDMARK = 64  # more means a sound that repeats exactly, such as a generated tone
_COMPARED_NEIGHBOUR, _FAR_CLOSER = 8, 0.55
_LARGEST_NAMED_SHARE = 1 / 6
_ROWS_PER_BLOCK = 512


def copies(profiles: Sequence[Profile]) -> set[Pair]:
    """The same sound in another file, perhaps in another format, at another rate or with another gain."""
    if not profiles[0].is_sound:
        firsts: dict[bytes, int] = {}
        pairs = {(firsts.setdefault(one.spectrum.tobytes(), number), number) for number, one in enumerate(profiles)}
        return {(first, later) for first, later in pairs if first != later}
    seconds = np.array([profile.seconds for profile in profiles])
    pairs = set()
    for first, distances in _spectral_distances(profiles):
        own_seconds = seconds[first : first + len(distances), None]
        for row, other in np.argwhere(distances < _COPY_DECIBELS / np.sqrt(own_seconds)).tolist():
            if first + row < other and abs(seconds[first + row] - seconds[other]) < 0.01:
                pairs.add((first + row, other))
    return pairs


def overlaps(profiles: Sequence[Profile]) -> set[Pair]:
    """Clips that share a stretch of sound, as overlapping cuts and lossy copies do."""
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
    for first, distances in _spectral_distances(profiles):
        usual = np.partition(distances, _COMPARED_NEIGHBOUR, axis=1)[:, _COMPARED_NEIGHBOUR, None]
        for row, other in np.argwhere(distances < _FAR_CLOSER * usual).tolist():
            if first + row != other:
                pairs.add((min(first + row, other), max(first + row, other)))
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


def _spectral_distances(profiles: Sequence[Profile]) -> Iterator[tuple[int, NDArray[np.float64]]]:
    """The root mean square difference in dB between all clips, in blocks of rows. Each comes with its first row."""
    shapes = np.array([profile.shape for profile in profiles], np.float64)
    shapes = (shapes - shapes.mean(axis=0)) / np.sqrt(shapes.shape[1])
    norms = np.square(shapes).sum(axis=1)
    for first in range(0, len(shapes), _ROWS_PER_BLOCK):
        rows = slice(first, first + _ROWS_PER_BLOCK)
        yield first, np.sqrt((norms[rows, None] + norms - 2 * shapes[rows] @ shapes.T).clip(0))
