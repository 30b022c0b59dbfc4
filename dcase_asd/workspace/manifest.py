"""A data set's manifest: writing it, reading it, and comparing it with the files."""

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from dcase_asd.challenge.edition_file import assumptions, edition_yaml, read_edition
from dcase_asd.challenge.editions import Edition, OwnRules, Rules
from dcase_asd.data.dataset import AudioFormat, Clip, Dataset, EmbeddingShape, is_present
from dcase_asd.data.inspection import Source
from dcase_asd.data.labels import read_labels
from dcase_asd.data.scan import DataSpec, scan
from dcase_asd.support.errors import listing
from dcase_asd.support.files import file_digest, file_state, locked, write_atomically
from dcase_asd.support.progress import Progress
from dcase_asd.support.yaml_files import checked
from dcase_asd.workspace.embedding_index import read_indexes
from dcase_asd.workspace.migrations import upgrade
from dcase_asd.workspace.migrations.formats import FORMAT

FILE_NAME = "manifest.json"
EDITION_FILE = "edition.yaml"


def prepare(folder: Path, spec: DataSpec, progress: Progress) -> Dataset:
    """Scan the sources and record them in `folder`. Clips unchanged since the last scan are not read again.

    What the user said of the data before holds until they say otherwise.
    """
    with locked(folder, f"the data of {folder.name}", progress):
        stored = _read(folder) if (folder / FILE_NAME).exists() else None
        merged = _with_earlier(spec, _spec(folder, stored)) if stored else spec
        return _scan(folder, merged, stored, progress, checked_labels=spec.labels)


def read(folder: Path) -> Dataset:
    """The data set as it was last scanned. It writes nothing, and does not look at the audio."""
    return _dataset(folder, _read(folder))


def refresh(folder: Path, progress: Progress) -> Dataset:
    """Scan again if the data is still in place, and record what has changed."""
    with locked(folder, f"the data of {folder.name}", progress):
        stored = _read(folder)
        spec = _spec(folder, stored)
        data, *others = (source.path for source in spec.sources)
        if not all(map(is_present, [data, *(path for path in others if not path.is_relative_to(data))])):
            return _dataset(folder, stored)
        return _scan(
            folder, spec._replace(sources=[one for one in spec.sources if one.path.exists()]), stored, progress
        )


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


def _spec(folder: Path, stored: dict[str, Any]) -> DataSpec:
    rules, path = _rules(folder, stored), folder / EDITION_FILE
    edition = rules if isinstance(rules, Edition) else None
    if edition and edition.is_provisional and path.exists():  # the user may have edited that file
        written = read_edition(path, edition.name)
        edition = edition if edition_yaml(written) == edition_yaml(edition) else written
    sources = [Source((folder / path).resolve(), *rest) for path, *rest in stored["sources"]]
    labels = stored["labels"] and folder / stored["labels"]
    return DataSpec(folder.name, edition, sources, stored["machines"], labels, stored["segment"], stored["cuts"])


def _with_earlier(spec: DataSpec, earlier: DataSpec) -> DataSpec:
    origins = [one.edition and one.edition.origin for one in (spec, earlier)]
    if origins in (["assumed", "assumed"], ["assumed", "user"], ["organisers", "user"]):
        spec = spec._replace(edition=earlier.edition)
    if spec.sources[0].path.resolve() == earlier.sources[0].path and not any(one.role for one in spec.sources):
        with_roles = [one for one in earlier.sources[1:] if one.role and one.path.exists()]
        spec = spec._replace(sources=[earlier.sources[0], *spec.sources[1:], *with_roles])
    return spec._replace(
        labels=spec.labels or earlier.labels, segment=earlier.segment if spec.segment is None else spec.segment
    )


def _scan(
    folder: Path, spec: DataSpec, stored: dict[str, Any] | None, progress: Progress, checked_labels: Path | None = None
) -> Dataset:
    known = _dataset(folder, stored) if stored else None
    dataset = scan(spec, unpack_into=folder / "unpacked", known=known, progress=progress)
    rules, labels = dataset.rules, read_labels(checked_labels, dataset.clips) if checked_labels else {}
    header = {
        "format": FORMAT,
        "rules": rules.model_dump(mode="json"),
        "sources": [[_portable(source.path, folder), source.role, source.prefix] for source in spec.sources],
        "machines": list(spec.machines),
        "labels": spec.labels and _portable(spec.labels, folder),
        "segment": spec.segment,
        "cuts": spec.cuts,
        "folders": [_portable(source, folder) for source in dataset.folders],
        "synthetic": dataset.synthetic,
        "columns": list(Clip._fields),
    }
    if known and known.clips != dataset.clips and (changes := _changes(known, dataset)):
        progress.note(f"Since {dataset.name} was last prepared: {changes}.")
    is_same = known and (known.clips, known.supplemental) == (dataset.clips, dataset.supplemental)
    if isinstance(rules, Edition) and rules.is_provisional and not (known and known.rules == rules):
        write_atomically(folder / EDITION_FILE, edition_yaml(rules))
        if rules.origin == "assumed":
            progress.note(
                f"{assumptions(rules)} Check {folder / EDITION_FILE}, and pass any correction with --edition."
            )
    if not (stored and is_same and header.items() <= stored.items()):
        content = header | {"clips": dataset.clips, "supplemental": dataset.supplemental}
        write_atomically(folder / FILE_NAME, json.dumps(content))
    return replace(dataset, embeddings=known.embeddings if known else {}).with_labels(labels)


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
    return upgrade.manifest(folder / FILE_NAME)


def _rules(folder: Path, stored: dict[str, Any]) -> Rules:
    return checked(OwnRules if stored["rules"]["origin"] == "own" else Edition, stored["rules"], folder / FILE_NAME)


def _clips(rows: list[list[Any]]) -> tuple[Clip, ...]:
    column = Clip._fields.index("format")
    for row in rows:
        row[column] = _format(*row[column])
    return tuple(Clip(*row) for row in rows)


@lru_cache(maxsize=64)
def _format(*numbers: int) -> AudioFormat | EmbeddingShape:
    return AudioFormat(*numbers) if len(numbers) == len(AudioFormat._fields) else EmbeddingShape(*numbers)


def _dataset(folder: Path, stored: dict[str, Any]) -> Dataset:
    return Dataset(
        rules=_rules(folder, stored),
        folders=tuple((folder / path).resolve() for path in stored["folders"]),
        clips=_clips(stored["clips"]),
        synthetic=stored["synthetic"],
        supplemental=_clips(stored["supplemental"]),
        embeddings=read_indexes(folder),
        segment_seconds=stored["segment"] if stored["cuts"] else 0,
        label_file=stored["labels"] and (folder / stored["labels"]).resolve(),
    )


def _portable(path: Path, folder: Path) -> str:
    """Relative for what lies in the workspace, so that it moves along; absolute for the rest."""
    path, folder = path.resolve(), folder.resolve()
    return Path(os.path.relpath(path, folder) if path.is_relative_to(folder.parent.parent) else path).as_posix()
