"""A saved model: one safetensors file with its JSON record in the header. Nothing in it is code."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from dcase_asd.errors import UserError
from dcase_asd.workspace.records import ModelRecord, parse_versioned
from dcase_asd.yaml_files import checked

_KEY = "dcase-asd"


def model_bytes(record: ModelRecord, arrays: Mapping[str, NDArray[Any]]) -> bytes:
    contiguous = {name: np.array(array, order="C") for name, array in arrays.items()}
    return safetensors.numpy.save(contiguous, {_KEY: record.model_dump_json()})


def read_model_record(path: Path) -> ModelRecord:
    with _opened(path) as file:
        return checked(ModelRecord, parse_versioned((file.metadata() or {}).get(_KEY, ""), path), path)


def read_model_arrays(path: Path) -> dict[str, NDArray[Any]]:
    with _opened(path) as file:
        names = file.keys()
        return {name: file.get_tensor(name) for name in names}


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with safetensors.safe_open(path, framework="np") as file:
            yield file
    except (safetensors.SafetensorError, TypeError) as error:
        raise UserError(f"{path} is not a saved model, or is cut short ({error}). Copy or train it again.") from error
