"""Embeddings that were computed elsewhere: one `.npy` file for each clip."""

import io
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.typing import NDArray

from dcase_asd.support.errors import UserError
from dcase_asd.support.files import digest, read_limited

SUFFIX = ".npy"
MAX_BYTES = 2**24


def is_embedding(path: str | Path) -> bool:
    return str(path).lower().endswith(SUFFIX)


def read_embedding(path: Path) -> NDArray[np.float32]:
    """Shaped (bands, size)."""
    return _parse(read_limited(path, MAX_BYTES), path)


def inspect_embedding(path: Path) -> tuple[tuple[int, int], str]:
    """Its shape and its digest."""
    content = read_limited(path, MAX_BYTES)
    bands, size = _parse(content, path).shape
    return (bands, size), digest(content)


def misshapen(shapes: Mapping[str, tuple[int, int]]) -> Iterator[str]:
    """A message for each file whose shape is not that of most others. `shapes` are one machine type's, by path."""
    for usual, _ in Counter(shapes.values()).most_common(1):
        yield from (
            f"{path}: shaped {shape}, where the others are {usual}." for path, shape in shapes.items() if shape != usual
        )


def _parse(content: bytes, path: Path) -> NDArray[np.float32]:
    try:
        array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except (ValueError, EOFError, MemoryError, SyntaxError, TokenError) as error:
        raise UserError(
            f"{path}: not a whole .npy file of numbers. Pickled data is never loaded; save a float array with np.save."
        ) from error
    if array.dtype.kind not in "fiu" or array.ndim not in (1, 2) or not array.size:
        raise UserError(
            f"{path}: holds {array.dtype} shaped {array.shape}; expected numbers, (size,) or (bands, size)."
        )
    if not float(np.abs(array).max()) < 1e15:  # squared distances must fit in float32
        raise UserError(f"{path}: holds values that are NaN, infinite or absurdly large.")
    return np.ascontiguousarray(np.atleast_2d(array), np.float32)
