"""Checking each file that a scan has placed, and making a clip of it."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from dcase_asd.data.audio import check_audio
from dcase_asd.data.dataset import AudioFormat, Clip, Dataset, EmbeddingShape
from dcase_asd.data.embedding_files import inspect_embedding, is_embedding, misshapen
from dcase_asd.data.layout import Placement
from dcase_asd.data.own_layout import Role
from dcase_asd.support.errors import UserError, bulleted
from dcase_asd.support.files import entry_state, file_digest
from dcase_asd.support.parallel import threaded_map
from dcase_asd.support.progress import Progress


class Source(NamedTuple):
    path: Path  # a folder, a zip or one recording
    role: Role | None = None  # stated by the user, for a folder of their own recordings
    prefix: str = ""  # of its clips' names

    @property
    def is_archive(self) -> bool:
        return self.path.suffix.lower() == ".zip" and not self.path.is_dir()

    @property
    def root(self) -> Path:
        return (self.path if self.path.is_dir() else self.path.parent).resolve()


class FoundFile(NamedTuple):
    root: Path
    path: str
    entry: os.DirEntry[str]
    source: Source


class FileFacts(NamedTuple):
    format: AudioFormat | EmbeddingShape
    digest: str


def inspected_clips(
    placed: Sequence[tuple[FoundFile, Placement]],
    folders: tuple[Path, ...],
    known: Dataset | None,
    left_out: Counter[str] | None,
    progress: Progress,
) -> list[Clip]:
    """:param left_out: where to name unusable test clips. Without it they are refused, as training clips are."""
    stats = [entry_state(file.entry) for file, _ in placed]
    facts: dict[tuple[str, str], FileFacts | UserError] = {
        (clip.path, clip.stat): FileFacts(clip.format, clip.digest)
        for clip in ((*known.clips, *known.supplemental) if known else ())
    }
    new = {
        (f.path, stat): f.entry.path for (f, _), stat in zip(placed, stats, strict=True) if (f.path, stat) not in facts
    }
    if new:
        # Parsing a small array is all Python, which threads only slow down.
        results = (map if is_embedding(placed[0][0].path) else threaded_map)(_inspect, new.values())
        with progress.task("Checking the files", len(new)) as task:
            for done, (key, result) in enumerate(zip(new, results, strict=True), 1):
                facts[key] = result
                task.update(done)
    sources = {folder: number for number, folder in enumerate(folders)}
    clips, faults = [], []
    for (file, placement), stat in zip(placed, stats, strict=True):
        found = facts[file.path, stat]
        if isinstance(found, FileFacts):
            clips.append(Clip(sources[file.root], file.path, *placement, *found, stat))
        elif left_out is not None and placement.split == "test" and not is_embedding(file.path):
            left_out[str(found).rstrip(".")] += 1
        else:
            faults.append(str(found))
    if faults := [*faults, *_misshapen_embeddings(clips, folders)]:
        raise UserError(bulleted("Some clips cannot be used. Replace or remove them, and run this again:", faults))
    return clips


def _inspect(path: str) -> FileFacts | UserError:
    try:
        if is_embedding(path):
            return FileFacts(*inspect_embedding(Path(path)))
        return FileFacts(check_audio(Path(path)), file_digest(Path(path)))
    except UserError as error:
        return error


def _misshapen_embeddings(clips: Sequence[Clip], folders: tuple[Path, ...]) -> Iterator[str]:
    shapes: dict[str, dict[str, EmbeddingShape]] = defaultdict(dict)
    for clip in clips:
        if isinstance(clip.format, EmbeddingShape):
            shapes[clip.machine][f"{folders[clip.source]}/{clip.path}"] = clip.format
    for of_machine in shapes.values():
        yield from misshapen(of_machine)
