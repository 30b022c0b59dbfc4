"""A saved model: one safetensors file with its JSON record in the header. Nothing in it is code."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from dcase_asd.detection.detector import Detector, strip_prefix
from dcase_asd.detection.fusion import Fusion, Model
from dcase_asd.detection.recipe.schema import Recipe
from dcase_asd.detection.records import AnyRecord, DetectorRecord, FusionRecord, LinkedModel
from dcase_asd.networks.specs import State
from dcase_asd.networks.training.jobs import arrays_digest
from dcase_asd.support.errors import UserError
from dcase_asd.support.files import file_state, fingerprint, remembered_digest
from dcase_asd.support.yaml_files import checked
from dcase_asd.workspace.migrations import upgrade
from dcase_asd.workspace.migrations.formats import FORMAT, parse_versioned

_KEY = "dcase-asd"
_ARRAYS_CHECKSUM = "arrays_checksum"
_CHECKSUM = "checksum"  # of the rest of the header, which includes the arrays' checksum


def model_bytes(record: AnyRecord, arrays: State) -> bytes:
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = record.model_dump(mode="json") | {"format": FORMAT, _ARRAYS_CHECKSUM: arrays_digest(contiguous)}
    header[_CHECKSUM] = fingerprint(header)
    return safetensors.numpy.save(contiguous, {_KEY: json.dumps(header, separators=(",", ":"))})


def read_model_record(path: Path) -> AnyRecord:
    """It needs none of the model's plug-ins."""
    return _record_in_state(path, path.absolute(), file_state(path.stat()))


@lru_cache(maxsize=64)
def _record_in_state(path: Path, _place: Path, _state: str) -> AnyRecord:
    """Checking a record takes longer than reading the arrays, and one command may need it several times."""
    with _opened(path) as file:
        header = _header(file, path)
    values = {key: value for key, value in header.items() if key != _CHECKSUM}
    if (_CHECKSUM in header or upgrade.has_header_checksum(header)) and fingerprint(values) != header.get(_CHECKSUM):
        raise _damaged(path)
    try:
        values = {key: v for key, v in upgrade.model_header(values).items() if key not in ("format", _ARRAYS_CHECKSUM)}
    except (KeyError, TypeError, ValueError) as error:
        raise _damaged(path) from error
    return checked(FusionRecord, values, path) if "members" in values else checked(DetectorRecord, values, path)


def read_arrays(path: Path) -> State:
    with _opened(path) as file:
        names, checksum = file.keys(), _header(file, path).get(_ARRAYS_CHECKSUM)
        arrays = {name: file.get_tensor(name) for name in names}
    if arrays_digest(arrays) != checksum:
        raise _damaged(path)
    return arrays


def load_model(path: Path, device: str = "auto", *, with_linked: bool = True) -> Model:
    """A model that is ready to score. It is refused if its components have changed since it was trained.

    :param with_linked: also load the members of a fusion that are in other files.
    """

    def model(record: AnyRecord, arrays: State) -> Model:
        if isinstance(record, DetectorRecord):
            return _detector(record, arrays, path, device)
        if with_linked and not record.held_out:
            raise UserError(f"{path} was standardised on test clips. It cannot score new clips.")
        members = [model(one, strip_prefix(f"member{number}", arrays)) for number, one in enumerate(record.members)]
        return Fusion(record, [*members, *(_linked(member, path, device) for member in record.linked if with_linked)])

    return model(read_model_record(path), read_arrays(path))


def _linked(member: LinkedModel, fusion: Path, device: str) -> Model:
    if member.path is None:
        raise UserError(f"{fusion} fuses score files from outside. It cannot score new clips.")
    path = fusion.parent / member.path
    if not (path.is_file() and remembered_digest(path) == member.digest):
        raise UserError(
            f"{fusion} needs its member {path} as it was when they were fused. Run the fusion again. For a model "
            "that is one file, train the recipe that dcase-asd recipes prints for this system."
        )
    return load_model(path, device)


def _detector(record: DetectorRecord, arrays: State, path: Path, device: str) -> Detector:
    recipe = checked(Recipe, record.recipe, f"The recipe in {path}")
    versions = upgrade.component_versions(record, recipe, path)
    for part in recipe.components:
        if versions.get(part.family) not in (part.full_version(), *upgrade.earlier_versions(part)):
            raise UserError(
                f"{path}: the {part.family} '{part.kind}' has changed since this model was trained, so its scores "
                "would be wrong. Use the plug-in, encoder and release of dcase-asd that trained it, or train it again."
            )
    return Detector(record, recipe, arrays, device)


def _damaged(path: Path) -> UserError:
    return UserError(f"{path} is damaged: its content is not what was saved. Copy or train it again.")


def _header(file: Any, path: Path) -> dict[str, Any]:
    return parse_versioned((file.metadata() or {}).get(_KEY, ""), path)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with safetensors.safe_open(path, framework="np") as file:
            yield file
    except (safetensors.SafetensorError, TypeError) as error:
        raise UserError(f"{path} is not a saved model, or is cut short ({error}). Copy or train it again.") from error
