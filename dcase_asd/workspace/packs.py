"""A folder of matrices, one for each clip, found by a key.

Matrices that are computed together are written as one *pack*: their values, then a JSON index, then the index's length.
A pack never changes, so adding a clip writes one small pack and leaves the others alone.
"""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcase_asd.features.feature_set import FeatureSet, MappedFile
from dcase_asd.support.errors import UserError
from dcase_asd.support.files import atomic_writer, fingerprint

_LENGTH_BYTES = 8
_SMALLEST_MAPPED = 2**22  # smaller packs are read, because each mapping holds a file descriptor


class Pack(NamedTuple):
    path: Path
    dtype: str
    size: int  # the values in each row
    keys: list[str]
    lengths: list[int]  # the rows of each matrix

    @property
    def nbytes(self) -> int:
        return sum(self.lengths) * self.size * np.dtype(self.dtype).itemsize


def packs_in(folder: Path) -> list[Pack]:
    """Largest first. A damaged pack is left out, so that its matrices are computed again."""
    packs = filter(None, map(_read_index, sorted(folder.glob("*.pack"))))
    return sorted(packs, key=lambda pack: -len(pack.keys))


def write_pack(folder: Path, keys: Sequence[str], matrices: Iterable[NDArray[Any]]) -> Pack:
    """Streams the matrices to disk. Each must be contiguous, and shaped (rows, size)."""
    path, shapes = folder / f"{fingerprint(keys)}.pack", []
    with atomic_writer(path, durable=False) as stream:
        for matrix in matrices:
            stream.write(matrix.data)
            shapes.append(matrix.shape)
        _require_one_size(size for _, size in shapes)
        pack = Pack(path, matrix.dtype.name, shapes[0][1], list(keys), [rows for rows, _ in shapes])
        index = json.dumps(pack[1:]).encode()
        stream.write(index + len(index).to_bytes(_LENGTH_BYTES))
    return pack


def open_matrices(packs: Sequence[Pack], keys: Sequence[str]) -> FeatureSet:
    places: dict[str, tuple[int, int, int]] = {}  # the block, the first row and the number of rows
    used: list[Pack] = []
    wanted = set(keys)
    for pack in packs:
        if here := wanted.intersection(pack.keys):
            ends = np.cumsum(pack.lengths).tolist()
            rows = zip(pack.keys, ends, pack.lengths, strict=True)
            places |= {key: (len(used), end - length, length) for key, end, length in rows if key in here}
            wanted -= here
            used.append(pack)
    _require_one_size(pack.size for pack in used)
    numbers, starts, lengths = np.array([places[key] for key in keys], np.int64).T.copy()
    return FeatureSet([_source(pack) for pack in used], numbers, starts, lengths)


def _source(pack: Pack) -> NDArray[Any] | MappedFile:
    shape = (sum(pack.lengths), pack.size)
    if pack.nbytes < _SMALLEST_MAPPED:
        return np.fromfile(pack.path, pack.dtype, shape[0] * shape[1]).reshape(shape)
    return MappedFile(pack.path, pack.dtype, shape)


def _require_one_size(sizes: Iterable[int]) -> None:
    if len(different := sorted(set(sizes))) > 1:
        raise UserError(f"The features of all clips must have one size, but here they have the sizes {different}.")


def _read_index(path: Path) -> Pack | None:
    try:
        with path.open("rb") as stream:
            index_end = stream.seek(-_LENGTH_BYTES, 2)
            index_start = stream.seek(index_end - int.from_bytes(stream.read()))
            pack = Pack(path, *json.loads(stream.read(index_end - index_start)))
        return pack if pack.nbytes == index_start else None
    except (OSError, OverflowError, TypeError, ValueError):  # a power cut can leave a renamed file short
        return None
