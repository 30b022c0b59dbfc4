"""A data set's manifest: writing it, reading it, and comparing it with the files."""

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dcase_asd.challenge.editions import Edition
from dcase_asd.data.dataset import Clip, Dataset, is_present
from dcase_asd.data.scan import Source, file_state, scan
from dcase_asd.errors import listing
from dcase_asd.files import file_digest, write_atomically
from dcase_asd.formats import FORMAT, parse_versioned
from dcase_asd.locks import locked
from dcase_asd.progress import Progress
from dcase_asd.workspace.format_1 import migrate_manifest
from dcase_asd.yaml_files import checked

FILE_NAME = "manifest.json"


def prepare(
    folder: Path, edition: Edition | None, sources: Sequence[Source], machines: Sequence[str], progress: Progress
) -> Dataset:
    """Scan the sources and record them in `folder`. Clips unchanged since the last scan are not read again."""
    with locked(folder, f"the data of {folder.name}", progress):
        stored = _read(folder) if (folder / FILE_NAME).exists() else None
        return _scan(folder, edition, sources, machines, stored, progress)


def read(folder: Path) -> Dataset:
    """The data set as it was last scanned. It writes nothing, and does not look at the audio."""
    return _dataset(folder, _read(folder))


def refresh(folder: Path, progress: Progress) -> Dataset:
    """Scan again if the data is still in place, and record what has changed."""
    with locked(folder, f"the data of {folder.name}", progress):
        stored = _read(folder)
        sources = [Source((folder / path).resolve(), *rest) for path, *rest in stored["sources"]]
        data, *others = (source.path for source in sources)
        if not all(map(is_present, [data, *(path for path in others if not path.is_relative_to(data))])):
            return _dataset(folder, stored)
        sources = [source for source in sources if source.path.exists()]
        edition = checked(Edition, stored["edition"], folder / FILE_NAME)
        return _scan(folder, edition if edition.is_challenge else None, sources, stored["machines"], stored, progress)


def with_edits_noticed(dataset: Dataset) -> Dataset:
    """Takes in the clips that were changed or deleted since the scan, so that their results count as out of date.

    It writes nothing. New files, and folders that cannot be reached, are no reason to doubt a result.
    """
    clips = []
    for clip in dataset.clips:
        file = f"{dataset.folders[clip.source]}/{clip.path}"  # far faster than joining paths
        try:
            is_same = file_state(os.stat(file)) == clip.stat  # noqa: PTH116
            clips.append(clip if is_same else clip._replace(digest=file_digest(Path(file))))
        except OSError as error:
            if not (isinstance(error, FileNotFoundError) and is_present(Path(file).parent)):
                clips.append(clip)
    return replace(dataset, clips=tuple(clips))


def _scan(
    folder: Path,
    edition: Edition | None,
    sources: Sequence[Source],
    machines: Sequence[str],
    stored: dict[str, Any] | None,
    progress: Progress,
) -> Dataset:
    known = _dataset(folder, stored) if stored else None
    unpacked = folder / "unpacked"
    dataset = scan(folder.name, edition, sources, machines, unpack_into=unpacked, known=known, progress=progress)
    header = {
        "format": FORMAT,
        "edition": dataset.edition.model_dump(mode="json"),
        "sources": [[_portable(source.path, folder), source.role, source.prefix] for source in sources],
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
    stored = parse_versioned((folder / FILE_NAME).read_bytes(), folder / FILE_NAME)
    return migrate_manifest(folder.name, stored) if stored["format"] == 1 else stored


def _dataset(folder: Path, stored: dict[str, Any]) -> Dataset:
    edition = checked(Edition, stored["edition"], folder / FILE_NAME)
    folders = tuple((folder / path).resolve() for path in stored["folders"])
    return Dataset(edition, folders, tuple(Clip(*row) for row in stored["clips"]), stored["synthetic"])


def _portable(path: Path, folder: Path) -> str:
    """Relative for what lies in the workspace, so that it moves along; absolute for the rest."""
    path, folder = path.resolve(), folder.resolve()
    return Path(os.path.relpath(path, folder) if path.is_relative_to(folder.parent.parent) else path).as_posix()
