"""A data set's manifest: writing it, reading it, and comparing it with the files."""

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from dcase_asd.challenge.edition_file import assumptions, edition_yaml, read_edition
from dcase_asd.challenge.editions import Edition
from dcase_asd.data.dataset import Clip, Dataset, is_present
from dcase_asd.data.inspection import Source
from dcase_asd.data.scan import DataSpec, scan
from dcase_asd.support.errors import listing
from dcase_asd.support.files import file_digest, file_state, locked, write_atomically
from dcase_asd.support.formats import FORMAT, parse_versioned
from dcase_asd.support.progress import Progress
from dcase_asd.support.yaml_files import checked
from dcase_asd.workspace.embedding_index import read_indexes
from dcase_asd.workspace.format_1 import migrate_manifest

FILE_NAME = "manifest.json"
EDITION_FILE = "edition.yaml"


def prepare(folder: Path, spec: DataSpec, progress: Progress) -> Dataset:
    """Scan the sources and record them in `folder`. Clips unchanged since the last scan are not read again."""
    with locked(folder, f"the data of {folder.name}", progress):
        stored = _read(folder) if (folder / FILE_NAME).exists() else None
        if stored and spec.edition and spec.edition.origin == "assumed":
            spec = spec._replace(edition=_corrected_edition(folder, stored))
        return _scan(folder, spec, stored, progress)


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
        edition, labels = _corrected_edition(folder, stored), stored["labels"] and folder / stored["labels"]
        sources = [source for source in sources if source.path.exists()]
        spec = DataSpec(
            folder.name,
            edition if edition.is_challenge else None,
            sources,
            stored["machines"],
            labels,
            stored["segment"],
        )
        return _scan(folder, spec, stored, progress)


def with_edits_noticed(dataset: Dataset) -> Dataset:
    """Takes in the files that were changed or deleted since the scan, so that their results count as out of date.

    It writes nothing. New files, and folders that cannot be reached, are no reason to doubt a result.
    """

    def current(clips: Sequence[Clip]) -> tuple[Clip, ...]:
        digest_now = cache(_digest_now)  # a recording may have thousands of segments
        digests = (digest_now(f"{dataset.folders[c.source]}/{c.path}", c.stat, c.digest) for c in clips)
        return tuple(c if d == c.digest else c._replace(digest=d) for c, d in zip(clips, digests, strict=True) if d)

    embeddings = {
        folder: {key: one._replace(digest=_digest_now(one.path, one.stat, one.digest)) for key, one in files.items()}
        for folder, files in dataset.embeddings.items()
    }
    return replace(
        dataset, clips=current(dataset.clips), supplemental=current(dataset.supplemental), embeddings=embeddings
    )


def _digest_now(file: str, stat: str, digest: str) -> str:
    """Empty if the file was deleted. It takes text, as making a `Path` would take longer than the check."""
    try:
        return digest if file_state(os.stat(file)) == stat else file_digest(Path(file))  # noqa: PTH116
    except OSError as error:
        return "" if isinstance(error, FileNotFoundError) and is_present(Path(file).parent) else digest


def _corrected_edition(folder: Path, stored: dict[str, Any]) -> Edition:
    """The stored edition, or its file in the workspace if the user has edited that."""
    edition, path = checked(Edition, stored["edition"], folder / FILE_NAME), folder / EDITION_FILE
    if edition.origin not in ("assumed", "user") or not path.exists():
        return edition
    written = read_edition(path, edition.name)
    return edition if edition_yaml(written) == edition_yaml(edition) else written


def _scan(folder: Path, spec: DataSpec, stored: dict[str, Any] | None, progress: Progress) -> Dataset:
    known = _dataset(folder, stored) if stored else None
    dataset = scan(spec, unpack_into=folder / "unpacked", known=known, progress=progress)
    edition = dataset.edition
    header = {
        "format": FORMAT,
        "edition": edition.model_dump(mode="json"),
        "sources": [[_portable(source.path, folder), source.role, source.prefix] for source in spec.sources],
        "machines": list(spec.machines),
        "labels": spec.labels and _portable(spec.labels, folder),
        "segment": spec.segment,
        "folders": [_portable(source, folder) for source in dataset.folders],
        "synthetic": dataset.synthetic,
        "columns": list(Clip._fields),
    }
    if known and known.clips != dataset.clips and (changes := _changes(known, dataset)):
        progress.note(f"Since {dataset.name} was last prepared: {changes}.")
    is_same = known and (known.clips, known.supplemental) == (dataset.clips, dataset.supplemental)
    if edition.origin in ("assumed", "user") and not (known and known.edition == edition):
        write_atomically(folder / EDITION_FILE, edition_yaml(edition))
        if edition.origin == "assumed":
            progress.note(
                f"{assumptions(edition)} Check {folder / EDITION_FILE}, and pass any correction with --edition."
            )
    if not (stored and is_same and header.items() <= stored.items()):
        content = header | {"clips": dataset.clips, "supplemental": dataset.supplemental}
        write_atomically(folder / FILE_NAME, json.dumps(content))
    return replace(dataset, embeddings=known.embeddings) if known else dataset


def _changes(before: Dataset, after: Dataset) -> str:
    old, new = ({clip.key: clip.digest for clip in dataset.clips} for dataset in (before, after))
    kinds = {
        "added": new.keys() - old.keys(),
        "removed": old.keys() - new.keys(),
        "changed": {key for key in old.keys() & new.keys() if old[key] != new[key]},
    }
    return "; ".join(
        f"{len(keys):,} clip(s) {kind} ({listing(sorted(keys), 1)})" for kind, keys in kinds.items() if keys
    )


def _read(folder: Path) -> dict[str, Any]:
    stored = parse_versioned((folder / FILE_NAME).read_bytes(), folder / FILE_NAME)
    return migrate_manifest(folder.name, stored) if stored["format"] == 1 else stored


def _dataset(folder: Path, stored: dict[str, Any]) -> Dataset:
    return Dataset(
        edition=checked(Edition, stored["edition"], folder / FILE_NAME),
        folders=tuple((folder / path).resolve() for path in stored["folders"]),
        clips=tuple(Clip(*row) for row in stored["clips"]),
        synthetic=stored["synthetic"],
        supplemental=tuple(Clip(*row) for row in stored["supplemental"]),
        embeddings=read_indexes(folder),
    )


def _portable(path: Path, folder: Path) -> str:
    """Relative for what lies in the workspace, so that it moves along; absolute for the rest."""
    path, folder = path.resolve(), folder.resolve()
    return Path(os.path.relpath(path, folder) if path.is_relative_to(folder.parent.parent) else path).as_posix()
