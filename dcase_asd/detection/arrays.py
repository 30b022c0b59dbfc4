"""A model keeps all its arrays in one mapping, under names such as `network/head.weight`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcase_asd.networks.specs import State
from dcase_asd.support.files import digest, fingerprint


def add_prefix(prefix: str, arrays: State) -> dict[str, NDArray[Any]]:
    return {f"{prefix}/{name}": np.asarray(array) for name, array in arrays.items()}


def strip_prefix(prefix: str, arrays: State) -> dict[str, NDArray[Any]]:
    """The arrays whose names have the prefix, without it."""
    return {name.removeprefix(f"{prefix}/"): array for name, array in arrays.items() if name.startswith(f"{prefix}/")}


def arrays_digest(arrays: State) -> str:
    return fingerprint(
        {name: (array.shape, array.dtype.name, digest(array.tobytes())) for name, array in arrays.items()}
    )
