"""The features of several clips."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int64]


class MappedFile(NamedTuple):
    """A block of frames at the start of a file."""

    path: Path
    dtype: str
    shape: tuple[int, int]


@dataclass(frozen=True)
class FeatureSet:
    """One matrix for each clip. The matrices are rows of a few large blocks, which may be mapped from the cache."""

    sources: Sequence[NDArray[Any] | MappedFile]  # each shaped (frames, size)
    block_numbers: Numbers  # (clips,): the block that holds each clip
    starts: Numbers  # (clips,): its first row in that block
    lengths: Numbers  # (clips,)

    def __post_init__(self) -> None:
        _ = self.blocks  # at once, while the caller still knows that the files are there

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker process maps the files for itself."""
        return FeatureSet, (self.sources, self.block_numbers, self.starts, self.lengths)

    @cached_property
    def blocks(self) -> list[NDArray[Any]]:
        """Files are mapped read-only, so they may be larger than the memory."""
        return [
            np.asarray(np.memmap(one.path, one.dtype, "r", shape=one.shape)) if isinstance(one, MappedFile) else one
            for one in self.sources
        ]

    @classmethod
    def of(cls, matrices: Sequence[NDArray[Any]]) -> "FeatureSet":
        lengths = np.array([len(matrix) for matrix in matrices], np.int64)
        return cls([np.concatenate(matrices)], np.zeros_like(lengths), np.cumsum(lengths) - lengths, lengths)

    @classmethod
    def joined(cls, sets: Sequence["FeatureSet"]) -> "FeatureSet":
        firsts = np.cumsum([0, *(len(one.sources) for one in sets)])
        return cls(
            [source for one in sets for source in one.sources],
            np.concatenate([one.block_numbers + first for one, first in zip(sets, firsts, strict=False)]),
            np.concatenate([one.starts for one in sets]),
            np.concatenate([one.lengths for one in sets]),
        )

    @property
    def size(self) -> int:
        """The number of values in one frame."""
        return self.blocks[0].shape[1]

    @cached_property
    def value_count(self) -> int:
        return int(self.lengths.sum()) * self.size

    @cached_property
    def nbytes(self) -> int:
        return self.value_count * self.blocks[0].itemsize

    def frames_at(self, clips: Numbers, frames: Numbers) -> NDArray[Any]:
        """Some frames of each clip. `frames` is shaped (clips, count), and the result (clips, count, size)."""
        rows = frames + self.starts[clips, None]
        if len(self.blocks) == 1:
            return self.blocks[0].take(rows, axis=0)
        gathered = np.empty((*frames.shape, self.size), self.blocks[0].dtype)
        numbers = self.block_numbers[clips]
        for number in set(numbers.tolist()):
            gathered[numbers == number] = self.blocks[number].take(rows[numbers == number], axis=0)
        return gathered

    def stacked(self) -> NDArray[Any]:
        """Shaped (clips, frames, size), for matrices of one shape."""
        return np.stack([self[clip] for clip in range(len(self))])

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, clip: int) -> NDArray[Any]:
        start = self.starts[clip]
        return self.blocks[self.block_numbers[clip]][start : start + self.lengths[clip]]
