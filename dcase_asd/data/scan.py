"""From folders and zips to a checked data set. The source is only read."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from dcase_asd.challenge.editions import Edition, Section, own_edition
from dcase_asd.data import layout
from dcase_asd.data.archives import MAX_UNPACKED_BYTES, unpack_archives
from dcase_asd.data.audio import AUDIO_SUFFIXES, AudioFacts, inspect_audio, refuse_other_formats
from dcase_asd.data.dataset import Clip, Dataset, choose_machines
from dcase_asd.data.layout import Placement
from dcase_asd.data.own_layout import EXPECTED_LAYOUT, Role, place_own
from dcase_asd.errors import UserError, bulleted, listing
from dcase_asd.parallel import threaded_map
from dcase_asd.progress import Progress
from dcase_asd.zips import DAMAGE, ZipTooLargeError, open_zip


class Source(NamedTuple):
    path: Path  # a folder, or one zip
    role: Role | None = None  # for a separate folder of a user's own test clips


class _File(NamedTuple):
    root: Path
    path: str
    entry: os.DirEntry[str]
    role: Role | None


def scan(
    name: str,
    edition: Edition | None,
    sources: Sequence[Source],
    machines: Sequence[str],
    *,
    unpack_into: Path,
    known: Dataset | None,
    progress: Progress,
) -> Dataset:
    """
    :param edition: None for a user's own recordings, whose sections follow from their folders.
    :param known: an earlier scan, whose unchanged clips need not be read again.
    """
    year = edition.name if edition else None
    files = [file for source in sources if source.path.is_dir() for file in _files(source, year, sources)]
    archives = [source.path for source in sources if not source.path.is_dir()]
    left_out: Counter[str] = Counter()
    if edition:
        machines = choose_machines(machines, edition.machines) if machines else ()
        archives += _needed_archives(files, edition, machines, left_out)
    if archives:
        for folder in unpack_archives(archives, unpack_into, progress):
            files += _files(Source(folder), year, ())
    audio = [file for file in files if file.path.lower().endswith(AUDIO_SUFFIXES)]
    refuse_other_formats(file.entry.path for file in files)
    placed = _place_official(audio, edition, machines, left_out) if edition else _place_own(name, audio, machines)
    if not placed:
        expected = layout.expected_layout(edition) if edition else EXPECTED_LAYOUT
        raise UserError(f"No clips{f' of {listing(machines)}' if machines else ''} in {sources[0].path}. {expected}")
    folders = tuple(dict.fromkeys(file.root for file, _ in placed))
    clips = _without_copies(list(_inspected(placed, folders, known, progress)), folders, left_out)
    synthetic = any(file.entry.name == layout.SYNTHETIC_MARKER for file in files) or any(
        (parent / layout.SYNTHETIC_MARKER).exists() for folder in folders for parent in folder.parents[:3]
    )
    edition = edition or own_edition(name, map(Section.of, clips))
    dataset = Dataset(edition, folders, tuple(clips), synthetic, dict(left_out))
    _check_usable(dataset)
    return dataset


def _files(source: Source, year: str | None, others: Sequence[Source]) -> Iterator[_File]:
    root = source.path.resolve()
    # A test folder inside the training folder is scanned for itself, and only so.
    inner = tuple(f"{other.path.resolve()}{os.sep}" for other in others if other.role and not source.role)
    for path, entry in layout.walk(root, year):
        if not entry.path.startswith(inner):
            yield _File(root, path, entry, source.role)


def _needed_archives(
    files: list[_File], edition: Edition, machines: Sequence[str], left_out: Counter[str]
) -> list[Path]:
    """The edition's zips among the files, apart from those whose every clip already lies unpacked beside them."""
    zips = [file for file in files if file.path.lower().endswith(".zip")]
    if not zips:
        return []
    owners = {
        name.lower(): machine
        for record in edition.records
        for machine in edition.machines
        for name in (record.archive.format(machine=machine), edition.archive_name(record, machine))
    }
    present = {tuple(file.entry.path.split(os.sep)[-3:]) for file in files}
    needed = []
    for file in zips:
        owner, path = owners.get(file.entry.name.lower()), Path(file.entry.path)
        if owner is None:
            left_out[f"{file.path}, which is not named like an archive of {edition.name}"] += 1
        # A replacement has the same clip names as what it replaces, so names alone cannot show it unpacked.
        elif (not machines or owner in machines) and (
            path.name in edition.replaced_archives.values() or not _is_unpacked(path, present)
        ):
            needed.append(path)
    return needed


def _is_unpacked(archive: Path, present: set[tuple[str, ...]]) -> bool:
    try:
        with open_zip(archive, MAX_UNPACKED_BYTES) as opened:
            names = [name for name in opened.namelist() if name.lower().endswith(".wav") and "/._" not in name]
    except (*DAMAGE, ZipTooLargeError):
        return False  # unpacking it gives the message
    return all(tuple(name.split("/")[-3:]) in present for name in names)


def _place_official(
    audio: list[_File], edition: Edition, machines: Sequence[str], left_out: Counter[str]
) -> list[tuple[_File, Placement]]:
    by_lower_case = {machine.lower(): machine for machine in edition.machines}
    placed = []
    faults: dict[tuple[str, str, str], list[str]] = {}
    for file in audio:
        machine, folder, file_name = ["", *file.entry.path.split(os.sep)][-3:]
        if machines and by_lower_case.get(machine.lower()) not in machines:
            continue
        if folder.lower() in layout.UNUSED_FOLDERS:
            left_out[f"in {folder}/ folders"] += 1
            continue
        try:
            placed.append((file, layout.place(machine, folder, file_name, edition, by_lower_case)))
        except layout.MisplacedError as error:
            faults.setdefault((machine, folder, str(error)), []).append(file.entry.path)
    if faults:
        lines = [f"{listing(paths, 1)}: {cause}" for (_, _, cause), paths in faults.items()]
        raise UserError(bulleted(f"Some files do not fit the edition. {layout.expected_layout(edition)}", lines, 8))
    return placed


def _place_own(name: str, audio: list[_File], machines: Sequence[str]) -> list[tuple[_File, Placement]]:
    audio = sorted(audio, key=lambda file: file.path)
    placements = place_own(name, [(file.root, file.path, file.role) for file in audio])
    chosen = choose_machines(machines, sorted({placement.machine for placement in placements}))
    return [pair for pair in zip(audio, placements, strict=True) if pair[1].machine in chosen]


def _inspected(
    placed: list[tuple[_File, Placement]], folders: tuple[Path, ...], known: Dataset | None, progress: Progress
) -> Iterator[Clip]:
    stats = [file_state(file.entry.stat()) for file, _ in placed]
    facts: dict[tuple[str, str], AudioFacts | UserError] = {
        (clip.path, clip.stat): AudioFacts(clip.rate, clip.channels, clip.samples, clip.digest)
        for clip in (known.clips if known else ())
    }
    new = {
        (f.path, stat): f.entry.path for (f, _), stat in zip(placed, stats, strict=True) if (f.path, stat) not in facts
    }
    if new:
        with progress.task("Checking audio", len(new)) as task:
            for done, (key, result) in enumerate(zip(new, threaded_map(_inspect, new.values()), strict=True), 1):
                facts[key] = result
                task.update(done)
    if faults := [str(result) for result in facts.values() if isinstance(result, UserError)]:
        raise UserError(bulleted("Some clips cannot be used. Replace or remove them, and run this again:", faults))
    sources = {folder: number for number, folder in enumerate(folders)}
    for (file, placement), stat in zip(placed, stats, strict=True):
        found = facts[file.path, stat]
        assert isinstance(found, AudioFacts)
        yield Clip(sources[file.root], file.path, *placement, *found, stat)


def file_state(stat: os.stat_result) -> str:
    """While this is unchanged, the file's content is taken to be unchanged too."""
    return f"{stat.st_ino}:{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}"


def _inspect(path: str) -> AudioFacts | UserError:
    try:
        return inspect_audio(Path(path))
    except UserError as error:
        return error


def _without_copies(clips: list[Clip], folders: tuple[Path, ...], left_out: Counter[str]) -> list[Clip]:
    kept: dict[tuple[str, int, str, str], Clip] = {}
    for clip in clips:
        first = kept.setdefault((clip.machine, clip.section, clip.split, clip.name), clip)
        if first.digest != clip.digest:
            raise UserError(
                f"{folders[first.source] / first.path} and {folders[clip.source] / clip.path} are the same clip by "
                "name, but their content differs. Remove the older copy, or give --data a folder with only one."
            )
    if len(kept) < len(clips):
        left_out["second copies of a clip"] += len(clips) - len(kept)
    return [kept[key] for key in sorted(kept)]


def _check_usable(dataset: Dataset) -> None:
    edition = dataset.edition
    if mono := [dataset.file(clip) for clip in dataset.clips if clip.channels < edition.channels]:
        raise UserError(f"Clips of {edition.name} have {edition.channels} channels. These do not: {listing(mono, 3)}")
    trained = {Section.of(clip) for clip in dataset.clips if clip.split == "train"}
    tested = {(clip.machine, clip.section, clip.part) for clip in dataset.clips if clip.split == "test"}
    faults = [
        f"{machine}, {edition.section_word} {section:02d}"
        + (
            f": add the additional training set, {edition.archive_name(edition.records[1], machine)}"
            if part == "eval"
            else ""
        )
        for machine, section, part in sorted(tested)
        if Section(machine, section) not in trained
    ]
    if faults:
        raise UserError(bulleted(f"{dataset.folders[0]} has test clips but no training clips for:", faults, 8))
