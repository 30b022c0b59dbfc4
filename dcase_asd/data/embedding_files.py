"""Embeddings that were computed elsewhere: one `.npy` file for each clip."""

import io
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.typing import NDArray

from dcase_asd.data.dataset import EmbeddingShape
from dcase_asd.support.errors import UserError, listing
from dcase_asd.support.files import digest, read_limited

SUFFIX = ".npy"
MAX_BYTES = 2**24

_OTHER_SUFFIXES = (".npz", ".pt", ".pth", ".csv", ".tsv", ".pkl", ".h5", ".hdf5", ".mat", ".parquet", ".safetensors")


def is_embedding(path: str | Path) -> bool:
    return str(path).lower().endswith(SUFFIX)


def read_embedding(path: Path) -> NDArray[np.float32]:
    """Shaped (rows, size)."""
    return _parse(read_limited(path, MAX_BYTES), path)


def inspect_embedding(path: Path) -> tuple[EmbeddingShape, str]:
    """Its shape and its digest."""
    content = read_limited(path, MAX_BYTES)
    return EmbeddingShape(*_parse(content, path).shape), digest(content)


def misshapen(shapes: Mapping[str, EmbeddingShape]) -> Iterator[str]:
    """A message for each file whose rows have another size than most. `shapes` are one machine type's, by path.

    The number of rows may differ, since a recipe may pool them.
    """
    for usual, _ in Counter(shapes.values()).most_common(1):
        for path, shape in shapes.items():
            if shape.size != usual.size:
                yield f"{path}: shaped {tuple(shape)}, where the others are {tuple(usual)}."


def other_formats(paths: Iterable[str]) -> str:
    """What to tell a user whose folder has no `.npy` files. Empty unless it has files that look like embeddings."""
    found = sorted(path for path in paths if path.lower().endswith(_OTHER_SUFFIXES))
    if not found:
        return ""
    return (
        f" It holds {listing(found, 3)}, which are not read. Embeddings must be one .npy file for each clip, named "
        "like its audio; save each with numpy.save."
    )


def _parse(content: bytes, path: Path) -> NDArray[np.float32]:
    try:
        array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except (ValueError, EOFError, MemoryError, SyntaxError, TokenError) as error:
        raise UserError(
            f"{path}: not a whole .npy file of numbers. Pickled data is never loaded; save a float array with np.save."
        ) from error
    if array.dtype.kind not in "fiu" or array.ndim not in (1, 2) or not array.size:
        raise UserError(f"{path}: holds {array.dtype} shaped {array.shape}; expected numbers, (size,) or (rows, size).")
    if not float(np.abs(array).max()) < 1e15:  # squared distances must fit in float32
        raise UserError(f"{path}: holds values that are NaN, infinite or absurdly large.")
    return np.ascontiguousarray(np.atleast_2d(array), np.float32)
