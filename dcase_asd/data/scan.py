"""From folders and zips to a checked data set. The source is only read."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from dcase_asd.challenge.editions import Edition, Section, own_edition
from dcase_asd.challenge.names import is_official
from dcase_asd.data import layout
from dcase_asd.data.archives import MAX_UNPACKED_BYTES, unpack_archives
from dcase_asd.data.audio import AUDIO_SUFFIXES, AudioFacts, inspect_audio
from dcase_asd.data.dataset import Clip, Dataset, choose_machines
from dcase_asd.data.layout import Placement
from dcase_asd.data.own_layout import EXPECTED_LAYOUT, OwnFile, Role, place_own
from dcase_asd.errors import UserError, bulleted, listing
from dcase_asd.parallel import threaded_map
from dcase_asd.progress import Progress
from dcase_asd.zips import DAMAGE, ZipTooLargeError, open_zip


class Source(NamedTuple):
    path: Path  # a folder, or one zip
    role: Role | None = None  # stated by the user, for a folder of their own recordings
    prefix: str = ""  # of its clips' names


class _File(NamedTuple):
    root: Path
    path: str
    entry: os.DirEntry[str]
    source: Source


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
    audio = _audio_among(files, edition, left_out)
    if edition:
        placed = _place_official(audio, edition, machines, left_out)
    else:
        placed = _place_own(name, sources[0].path.resolve(), audio, machines, known)
    if not placed:
        expected = layout.expected_layout(edition) if edition else EXPECTED_LAYOUT
        raise UserError(f"No clips{f' of {listing(machines)}' if machines else ''} in {sources[0].path}. {expected}")
    folders = tuple(dict.fromkeys(file.root for file, _ in placed))
    clips = list(_inspected(placed, folders, known, None if edition else left_out, progress))
    clips = _without_copies(clips, folders, left_out)
    synthetic = any(file.entry.name == layout.SYNTHETIC_MARKER for file in files) or any(
        (parent / layout.SYNTHETIC_MARKER).exists() for folder in folders for parent in folder.parents[:3]
    )
    edition = edition or own_edition(name, map(Section.of, clips))
    dataset = Dataset(edition, folders, tuple(clips), synthetic, dict(left_out))
    _check_usable(dataset)
    return dataset


def _files(source: Source, year: str | None, others: Sequence[Source]) -> Iterator[_File]:
    root = source.path.resolve()
    # A folder with a role of its own is scanned for itself, and only so.
    roots = {other.path.resolve() for other in others} - {root}
    inner = tuple(f"{other}{os.sep}" for other in roots if other.is_relative_to(root))
    for path, entry in layout.walk(root, year):
        if not entry.path.startswith(inner):
            yield _File(root, path, entry, source)


def _audio_among(files: list[_File], edition: Edition | None, left_out: Counter[str]) -> list[_File]:
    """All other files are counted, apart from the archives and tables that an edition is expected to have."""
    expected = (layout.SYNTHETIC_MARKER.lower(), ".zip", ".csv") if edition else ()
    audio, others = [], []
    for file in files:
        if file.source.role == "ignore":
            left_out[f"in {file.source.path}, as you asked"] += 1
        elif file.path.lower().endswith(AUDIO_SUFFIXES):
            audio.append(file)
        elif not file.path.lower().endswith(expected):
            others.append(file.path)
    if others:
        left_out[f"not in a format that is read ({listing(others, 4)})"] = len(others)
    return audio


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


def _place_own(
    name: str, data: Path, audio: list[_File], machines: Sequence[str], known: Dataset | None
) -> list[tuple[_File, Placement]]:
    audio = sorted(audio, key=lambda file: (file.source.prefix, file.path))
    files = [
        OwnFile(file.root, file.path, "/".join(filter(None, (file.source.prefix, file.path))), file.source.role)
        for file in audio
    ]
    accepted = {clip.name for clip in known.clips} if known else set()
    if official := [file.root / file.path for file in files if file.name not in accepted and is_official(file.path)]:
        raise UserError(
            f"These clips have the challenge's names, and --name would lose their machine types, sections, domains and "
            f"labels: {listing(official, 3)}. Use --year with their edition in place of --name, or rename them."
        )
    placements = place_own(name, data, files)
    chosen = choose_machines(machines, sorted({placement.machine for placement in placements}))
    return [pair for pair in zip(audio, placements, strict=True) if pair[1].machine in chosen]


def _inspected(
    placed: list[tuple[_File, Placement]],
    folders: tuple[Path, ...],
    known: Dataset | None,
    left_out: Counter[str] | None,
    progress: Progress,
) -> Iterator[Clip]:
    """:param left_out: where to name unusable test clips. Without it they are refused, as training clips are."""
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
    sources = {folder: number for number, folder in enumerate(folders)}
    faults = []
    for (file, placement), stat in zip(placed, stats, strict=True):
        found = facts[file.path, stat]
        if isinstance(found, AudioFacts):
            yield Clip(sources[file.root], file.path, *placement, *found, stat)
        elif left_out is not None and placement.split == "test":
            left_out[str(found).rstrip(".")] += 1
        else:
            faults.append(str(found))
    if faults:
        raise UserError(bulleted("Some clips cannot be used. Replace or remove them, and run this again:", faults))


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
    training = {(Section.of(clip), clip.digest) for clip in dataset.clips if clip.split == "train"}
    copies = [clip for clip in dataset.clips if clip.split == "test" and (Section.of(clip), clip.digest) in training]
    if copies and not edition.is_challenge:
        raise copies_in_test_set([dataset.file(clip) for clip in copies])
    trained = {section for section, _ in training}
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


def copies_in_test_set(files: Sequence[Path]) -> UserError:
    return UserError(
        f"{len(files)} test clip(s) are copies of training clips, so their results would mean nothing: "
        f"{listing(files, 4)}. Remove them from the test clips or from the training clips."
    )
