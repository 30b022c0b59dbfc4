"""A saved model: one safetensors file with its JSON record in the header. Nothing in it is code."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from dcase_asd.detection.arrays import arrays_digest, strip_prefix
from dcase_asd.detection.detector import Detector
from dcase_asd.detection.fusion import Fusion, Model
from dcase_asd.detection.recipe.schema import Recipe
from dcase_asd.detection.records import AnyRecord, DetectorRecord, FusionRecord, LinkedModel
from dcase_asd.networks.specs import State
from dcase_asd.support.errors import UserError
from dcase_asd.support.files import fingerprint, remembered_digest
from dcase_asd.support.formats import FORMAT, parse_versioned
from dcase_asd.support.yaml_files import checked
from dcase_asd.workspace.format_1 import migrate_model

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
    with _opened(path) as (_, header):
        return _record(header, path)


def read_model(path: Path, record: AnyRecord | None = None) -> tuple[AnyRecord, State]:
    with _opened(path) as (file, header):
        names = file.keys()
        arrays = {name: file.get_tensor(name) for name in names}
    if arrays_digest(arrays) != header.get(_ARRAYS_CHECKSUM):
        raise _damaged(path)
    return record or _record(header, path), arrays


def load_model(path: Path, device: str = "auto", record: AnyRecord | None = None) -> Model:
    """A model that is ready to score. It is refused if its components have changed since it was trained.

    :param record: the file's own, if it has been read already. Checking it takes longer than reading the arrays.
    """
    record, arrays = read_model(path, record)
    if isinstance(record, DetectorRecord):
        return _detector(record, arrays, path, device)
    members = [
        _detector(member, strip_prefix(f"member{number}", arrays), path, device)
        for number, member in enumerate(record.members)
    ]
    return Fusion(record, [*members, *(_linked(member, path, device) for member in record.linked)])


def _linked(member: LinkedModel, fusion: Path, device: str) -> Model:
    if member.path is None:
        raise UserError(
            f"{fusion} fuses score files from outside, or was scaled on test clips. It cannot score new clips."
        )
    path = fusion.parent / member.path
    if not (path.is_file() and remembered_digest(path) == member.digest):
        raise UserError(
            f"{fusion} needs its member {path} as it was when they were fused. Run dcase-asd fuse again. For a model "
            "that is one file, train the recipe that dcase-asd recipes prints for this system."
        )
    return load_model(path, device)


def _detector(record: DetectorRecord, arrays: State, path: Path, device: str) -> Detector:
    recipe = checked(Recipe, record.recipe, f"The recipe in {path}")
    for part in recipe.components:
        if record.components is None:
            is_unchanged = part.code_version == 1
        else:
            is_unchanged = record.components.get(part.family) == part.full_version()
        if not is_unchanged:
            raise UserError(
                f"{path}: the {part.family} '{part.kind}' has changed since this model was trained, so its scores "
                "would be wrong. Use the plug-in, encoder and release of dcase-asd that trained it, or train it again."
            )
    return Detector(record, recipe, arrays, device)


def _record(header: dict[str, Any], path: Path) -> AnyRecord:
    values = {key: value for key, value in header.items() if key != _CHECKSUM}
    is_format_1 = header["format"] == 1 and _CHECKSUM not in header  # its checksum covered only the arrays
    if not is_format_1 and fingerprint(values) != header.get(_CHECKSUM):
        raise _damaged(path)
    try:
        del values[_ARRAYS_CHECKSUM]
        values = migrate_model(values) if is_format_1 else values
    except (KeyError, TypeError, ValueError) as error:
        raise _damaged(path) from error
    return checked(FusionRecord, values, path) if "members" in values else checked(DetectorRecord, values, path)


def _damaged(path: Path) -> UserError:
    return UserError(f"{path} is damaged: its content is not what was saved. Copy or train it again.")


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, dict[str, Any]]]:
    try:
        with safetensors.safe_open(path, framework="np") as file:
            yield file, parse_versioned((file.metadata() or {}).get(_KEY, ""), path)
    except (safetensors.SafetensorError, TypeError) as error:
        raise UserError(f"{path} is not a saved model, or is cut short ({error}). Copy or train it again.") from error
