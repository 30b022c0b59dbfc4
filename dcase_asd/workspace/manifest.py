"""A data set's manifest: writing it, reading it, and keeping it in step with the files."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dcase_asd.data.dataset import Clip, Dataset
from dcase_asd.data.scan import Source, scan
from dcase_asd.errors import listing
from dcase_asd.files import write_atomically
from dcase_asd.locks import locked
from dcase_asd.progress import Progress
from dcase_asd.workspace.records import FORMAT, parse_versioned

FILE_NAME = "manifest.json"


def prepare(folder: Path, sources: Sequence[Source], machines: Sequence[str], progress: Progress) -> Dataset:
    """Scan the sources and record them in `folder`. Clips unchanged since the last scan are not read again."""
    with locked(folder, f"the data of {folder.name}", progress):
        return _scan(folder, sources, machines, _read(folder) if (folder / FILE_NAME).exists() else None, progress)


def load(folder: Path, progress: Progress) -> Dataset:
    """Scan again where the data is still in place; results can be evaluated and packaged without it."""
    with locked(folder, f"the data of {folder.name}", progress):
        stored = _read(folder)
        sources = [Source((folder / path).resolve(), role) for path, role in stored["sources"]]
        if all(source.path.exists() for source in sources):
            return _scan(folder, sources, stored["machines"], stored, progress)
        return _dataset(folder, stored)


def _scan(
    folder: Path, sources: Sequence[Source], machines: Sequence[str], stored: dict[str, Any] | None, progress: Progress
) -> Dataset:
    known = _dataset(folder, stored) if stored else None
    dataset = scan(folder.name, sources, machines, unpack_into=folder / "unpacked", known=known, progress=progress)
    header = {
        "format": FORMAT,
        "sources": [[_portable(source.path, folder), source.role] for source in sources],
        "machines": list(machines),
        "folders": [_portable(source, folder) for source in dataset.folders],
        "synthetic": dataset.synthetic,
        "columns": list(Clip._fields),
    }
    if known and known.clips != dataset.clips and (changes := _changes(known, dataset)):
        progress.note(f"Since {dataset.name} was last prepared: {changes}.")
    if not (stored and known and known.clips == dataset.clips and header.items() <= stored.items()):
        write_atomically(folder / FILE_NAME, json.dumps(header | {"clips": dataset.clips}))
    return dataset


def _changes(before: Dataset, after: Dataset) -> str:
    old, new = ({(c.machine, c.split, c.name): c.digest for c in dataset.clips} for dataset in (before, after))
    kinds = {
        "added": new.keys() - old.keys(),
        "removed": old.keys() - new.keys(),
        "changed": {key for key in old.keys() & new.keys() if old[key] != new[key]},
    }
    return "; ".join(
        f"{len(keys):,} clip(s) {kind} ({listing(map('/'.join, sorted(keys)), 1)})"
        for kind, keys in kinds.items()
        if keys
    )


def _read(folder: Path) -> dict[str, Any]:
    return parse_versioned((folder / FILE_NAME).read_bytes(), folder / FILE_NAME)


def _dataset(folder: Path, stored: dict[str, Any]) -> Dataset:
    folders = tuple((folder / path).resolve() for path in stored["folders"])
    return Dataset(folder.name, folders, tuple(map(Clip._make, stored["clips"])), stored["synthetic"])


def _portable(path: Path, folder: Path) -> str:
    """Relative for what lies in the workspace, so that it moves along; absolute for the rest."""
    path, folder = path.resolve(), folder.resolve()
    return Path(os.path.relpath(path, folder) if path.is_relative_to(folder.parent.parent) else path).as_posix()
