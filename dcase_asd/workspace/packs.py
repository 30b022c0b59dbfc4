"""A folder of matrices, one for each clip, found by a key.

Matrices that are computed together are written as one *pack*: their values, then a JSON index, then the index's length.
A pack never changes, so adding a clip writes one small pack and leaves the others alone.
"""

import json
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from dcase_asd.features.feature_set import FeatureSet, MappedFile
from dcase_asd.support.errors import UserError
from dcase_asd.support.files import atomic_writer, file_state, fingerprint
from dcase_asd.workspace.migrations.upgrade import is_whole_without_checksum

_LENGTH_BYTES = 8
_SMALLEST_MAPPED = 2**22  # smaller packs are read, because each mapping holds a file descriptor


class Pack(NamedTuple):
    path: Path
    dtype: str
    size: int  # the values in each row
    keys: list[str]
    lengths: list[int]  # the rows of each matrix
    checksums: list[int] | None = None  # of each matrix with its key

    @property
    def nbytes(self) -> int:
        return sum(self.lengths) * self.size * np.dtype(self.dtype).itemsize


class DamagedPack(Exception):
    def __init__(self, pack: Pack) -> None:
        self.pack = pack


def packs_in(folder: Path) -> list[Pack]:
    """Largest first. A pack whose index is damaged is left out, so that its matrices are computed again."""
    packs = filter(None, map(_read_index, sorted(folder.glob("*.pack"))))
    return sorted(packs, key=lambda pack: -len(pack.keys))


def write_pack(folder: Path, keys: Sequence[str], matrices: Iterable[NDArray[Any]]) -> Pack:
    """Streams the matrices to disk. Each must be contiguous, and shaped (rows, size)."""
    path, shapes, checksums = folder / f"{fingerprint(keys)}.pack", [], []
    with atomic_writer(path, durable=False) as stream:
        for key, matrix in zip(keys, matrices, strict=True):
            checksums.append(_checksum(key, matrix))
            stream.write(matrix.data)
            shapes.append(matrix.shape)
        _require_one_size(size for _, size in shapes)
        pack = Pack(path, matrix.dtype.name, shapes[0][1], list(keys), [rows for rows, _ in shapes], checksums)
        index = json.dumps(pack[1:]).encode()
        stream.write(index + len(index).to_bytes(_LENGTH_BYTES))
    return pack


def open_matrices(packs: Sequence[Pack], keys: Sequence[str]) -> FeatureSet:
    """Raises `DamagedPack` if one of these matrices is not what was written."""
    places: dict[str, tuple[int, int, int]] = {}  # the block, the first row and the number of rows
    checksums: dict[str, int] = {}
    used: list[Pack] = []
    wanted = set(keys)
    for pack in packs:
        if here := wanted.intersection(pack.keys):
            ends = np.cumsum(pack.lengths).tolist()
            rows = zip(pack.keys, ends, pack.lengths, strict=True)
            places |= {key: (len(used), end - length, length) for key, end, length in rows if key in here}
            checksums |= {key: one for key, one in zip(pack.keys, pack.checksums or (), strict=False) if key in here}
            wanted -= here
            used.append(pack)
    _require_one_size(pack.size for pack in used)
    numbers, starts, lengths = np.array([places[key] for key in keys], np.int64).T.copy()
    opened = FeatureSet([_source(pack) for pack in used], numbers, starts, lengths)
    for key, (number, start, length) in places.items():
        matrix = opened.blocks[number][start : start + length]
        if not (checksums[key] == _checksum(key, matrix) if key in checksums else is_whole_without_checksum(matrix)):
            raise DamagedPack(used[number])
    return opened


def _checksum(key: str, matrix: NDArray[Any]) -> int:
    return xxhash.xxh3_64_intdigest(matrix.data, xxhash.xxh32_intdigest(ascii(key).encode()))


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
        return _index_in_state(path, file_state(path.stat()))
    except (OSError, OverflowError, TypeError, ValueError):  # a power cut can leave a renamed file short
        return None


@lru_cache(maxsize=1024)
def _index_in_state(path: Path, _state: str) -> Pack | None:
    with path.open("rb") as stream:
        index_end = stream.seek(-_LENGTH_BYTES, 2)
        index_start = stream.seek(index_end - int.from_bytes(stream.read()))
        pack = Pack(path, *json.loads(stream.read(index_end - index_start)))
    return pack if pack.nbytes == index_start and len(pack.keys) == len(pack.lengths) else None
