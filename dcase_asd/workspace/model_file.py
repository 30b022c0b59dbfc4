"""A saved model: one safetensors file with its JSON record in the header. Nothing in it is code."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from dcase_asd.errors import UserError
from dcase_asd.files import digest, fingerprint
from dcase_asd.workspace.records import ModelRecord, parse_versioned
from dcase_asd.yaml_files import checked

Arrays = Mapping[str, NDArray[Any]]

_KEY = "dcase-asd"
_CHECKSUM = "arrays_checksum"


def model_bytes(record: ModelRecord, arrays: Arrays) -> bytes:
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = record.model_dump(mode="json") | {_CHECKSUM: _checksum(contiguous)}
    return safetensors.numpy.save(contiguous, {_KEY: json.dumps(header, separators=(",", ":"))})


def read_model_record(path: Path) -> ModelRecord:
    with _opened(path) as (_, header):
        return checked(ModelRecord, {key: value for key, value in header.items() if key != _CHECKSUM}, path)


def read_model_arrays(path: Path) -> Arrays:
    with _opened(path) as (file, header):
        names = file.keys()
        arrays = {name: file.get_tensor(name) for name in names}
    if _checksum(arrays) != header.get(_CHECKSUM):
        raise UserError(f"{path} is damaged: its content is not what was saved. Copy or train it again.")
    return arrays


def _checksum(arrays: Arrays) -> str:
    return fingerprint(
        {name: (array.shape, array.dtype.name, digest(array.tobytes())) for name, array in arrays.items()}
    )


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, dict[str, Any]]]:
    try:
        with safetensors.safe_open(path, framework="np") as file:
            yield file, parse_versioned((file.metadata() or {}).get(_KEY, ""), path)
    except (safetensors.SafetensorError, TypeError) as error:
        raise UserError(f"{path} is not a saved model, or is cut short ({error}). Copy or train it again.") from error
