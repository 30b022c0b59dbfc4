"""A data set's manifest: writing it, reading it, and keeping it in step with the files."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dcase_asd.data.dataset import Clip, Dataset
from dcase_asd.data.scan import scan
from dcase_asd.files import write_atomically
from dcase_asd.progress import Progress
from dcase_asd.workspace.locks import locked
from dcase_asd.workspace.records import FORMAT, parse_versioned

FILE_NAME = "manifest.json"


def prepare(folder: Path, data: Sequence[Path], machines: Sequence[str], progress: Progress) -> Dataset:
    """Scan `data` and record it in `folder`. Clips that are unchanged since the last scan are not read again."""
    path = folder / FILE_NAME
    with locked(folder, f"the data of {folder.name}", progress):
        known = _dataset(folder, _read(path)) if path.exists() else None
        dataset = scan(folder.name, data, machines, unpack_into=folder / "unpacked", known=known, progress=progress)
        manifest = {
            "format": FORMAT,
            "data": [_portable(source, folder) for source in data],
            "machines": list(machines),
            "folders": [_portable(source, folder) for source in dataset.folders],
            "synthetic": dataset.synthetic,
            "columns": Clip._fields,
            "clips": dataset.clips,
        }
        content = json.dumps(manifest).encode()
        if not path.exists() or path.read_bytes() != content:
            write_atomically(path, content)
        return dataset


def load(folder: Path, progress: Progress) -> Dataset:
    """Scan again where the data is still in place; results can be evaluated and packaged without it."""
    manifest = _read(folder / FILE_NAME)
    data = [folder / source for source in manifest["data"]]
    if all(source.exists() for source in data):
        return prepare(folder, data, manifest["machines"], progress)
    return _dataset(folder, manifest)


def _read(path: Path) -> dict[str, Any]:
    return parse_versioned(path.read_bytes(), path)


def _dataset(folder: Path, manifest: dict[str, Any]) -> Dataset:
    folders = tuple((folder / source).resolve() for source in manifest["folders"])
    return Dataset(folder.name, folders, tuple(map(Clip._make, manifest["clips"])), manifest["synthetic"])


def _portable(path: Path, folder: Path) -> str:
    """Relative for what lies in the workspace, so that it moves along; absolute for the rest."""
    path, folder = path.resolve(), folder.resolve()
    return Path(os.path.relpath(path, folder) if path.is_relative_to(folder.parent.parent) else path).as_posix()
