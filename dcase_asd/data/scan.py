"""From folders and zips to a checked data set. The source is only read."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from dcase_asd.challenge.editions import Edition, OwnRules, Section
from dcase_asd.challenge.names import has_official_name
from dcase_asd.data import layout
from dcase_asd.data.archives import MAX_UNPACKED_BYTES, unpack_archives
from dcase_asd.data.audio import AUDIO_SUFFIXES
from dcase_asd.data.dataset import Clip, Dataset, choose_machines
from dcase_asd.data.edition_from_files import with_found_sections
from dcase_asd.data.embedding_files import SUFFIX as EMBEDDING_SUFFIX
from dcase_asd.data.embedding_files import is_embedding, other_formats
from dcase_asd.data.embedding_trees import require_finished
from dcase_asd.data.inspection import FoundFile, Source, inspected_clips
from dcase_asd.data.labels import with_attribute_files
from dcase_asd.data.layout import Placement
from dcase_asd.data.own_layout import EXPECTED_LAYOUT, OwnFile, place_own
from dcase_asd.data.windowing import cut_into_segments, require_short_enough
from dcase_asd.support.errors import UserError, bulleted, listing
from dcase_asd.support.progress import Progress
from dcase_asd.support.zips import DAMAGE, ZipTooLargeError, open_zip

_ATTRIBUTE_FILE = re.compile(r"attributes_\d\d\.csv", re.I)


class DataSpec(NamedTuple):
    """What the user said about a data set. It is stored, so that later commands can scan in the same way."""

    name: str
    edition: Edition | None  # None for a user's own recordings, whose sections follow from their folders
    sources: Sequence[Source]
    machines: Sequence[str] = ()
    labels: Path | None = None  # for new systems that name none
    segment: float | None = None  # the seconds into which own recordings are cut; 0 leaves them whole
    cuts: bool = True  # false leaves them whole, until the data is given again


def scan(spec: DataSpec, *, unpack_into: Path, known: Dataset | None, progress: Progress) -> Dataset:
    """:param known: an earlier scan, whose unchanged clips need not be read again."""
    edition, left_out, segment = spec.edition, Counter[str](), spec.segment if spec.cuts else 0
    files = _all_files(spec, unpack_into, left_out, progress)
    clip_files = _clip_files(files, edition, left_out)
    if edition and not edition.is_official:
        edition = with_found_sections(edition, (file.entry.path for file in clip_files))
    if edition:
        machines = choose_machines(spec.machines, edition.machines) if spec.machines else ()
        placed = _place_official(clip_files, edition, machines, left_out)
    else:
        placed = _place_own(spec.name, spec.sources[0].root, clip_files, spec.machines, known)
    if not placed:
        expected = layout.expected_layout(edition) if edition else EXPECTED_LAYOUT
        of_machines = f" of {listing(spec.machines)}" if spec.machines else ""
        others = "" if clip_files else other_formats(file.path for file in files)
        raise UserError(f"No clips{of_machines} in {spec.sources[0].path}.{others} {expected}")
    has_audio = not is_embedding(placed[0][0].path)
    if not has_audio:
        require_finished(file.entry.path for file, _ in placed)
    folders = tuple(dict.fromkeys(file.root for file, _ in placed))
    found = inspected_clips(placed, folders, known, None if edition else left_out, progress)
    found = _without_copies(found, folders, left_out)
    attribute_files = [
        Path(file.entry.path) for file in files if edition and _ATTRIBUTE_FILE.fullmatch(file.entry.name)
    ]
    clips = with_attribute_files([clip for clip in found if clip.split in ("train", "test")], attribute_files, left_out)
    if edition is None and has_audio:
        clips = cut_into_segments(clips, folders, segment)
    synthetic = any(file.entry.name == layout.SYNTHETIC_MARKER for file in files) or any(
        (parent / layout.SYNTHETIC_MARKER).exists() for folder in folders for parent in folder.parents[:3]
    )
    if edition and edition.origin == "assumed":
        edition = edition.model_copy(
            update={"channels": min(clip.audio.channels for clip in clips) if has_audio else 1}
        )
    supplemental = tuple(clip for clip in found if clip.split not in ("train", "test"))
    rules = edition or OwnRules.of(spec.name, map(Section.of, clips))
    label_file = spec.labels and spec.labels.resolve()
    dataset = Dataset(rules, folders, tuple(clips), synthetic, dict(left_out), supplemental, {}, segment, label_file)
    _check_usable(dataset)
    return dataset


def _all_files(spec: DataSpec, unpack_into: Path, left_out: Counter[str], progress: Progress) -> list[FoundFile]:
    """In the sources, and in the archives among them, which are unpacked."""
    edition, sources = spec.edition, spec.sources
    year = edition.name if edition else None
    files = [file for source in sources if not source.is_archive for file in _files(source, year, sources)]
    archives = [source.path for source in sources if source.is_archive]
    if edition:
        machines = choose_machines(spec.machines, edition.machines) if spec.machines and edition.is_official else ()
        archives += _needed_archives(files, edition, machines, left_out)
    for folder in unpack_archives(archives, unpack_into, progress):
        files += _files(Source(folder), year, ())
    return files


def _files(source: Source, year: str | None, others: Sequence[Source]) -> Iterator[FoundFile]:
    root = source.root
    if not source.path.is_dir():
        with os.scandir(root) as entries:
            yield from (FoundFile(root, one.name, one, source) for one in entries if one.name == source.path.name)
        return
    # A folder or a file with a role of its own is scanned for itself, and only so.
    paths = {other.path.resolve() if other.path.is_dir() else other.root / other.path.name for other in others} - {root}
    inner = tuple(f"{other}{os.sep}" for other in paths if other.is_relative_to(root))
    for path, entry in layout.walk(root, year):
        if not f"{entry.path}{os.sep}".startswith(inner):
            yield FoundFile(root, path, entry, source)


def _clip_files(files: list[FoundFile], edition: Edition | None, left_out: Counter[str]) -> list[FoundFile]:
    """Audio, or stored embeddings if there is no audio. Other files are counted, apart from an edition's usual ones."""
    expected = (layout.SYNTHETIC_MARKER.lower(), *((".zip", ".csv") if edition else ()))
    has_audio = any(file.path.lower().endswith(AUDIO_SUFFIXES) for file in files)
    audio, others = [], []
    for file in files:
        if file.source.role == "ignore":
            left_out[f"in {file.source.path}, as you asked"] += 1
        elif file.path.lower().endswith(AUDIO_SUFFIXES if has_audio else EMBEDDING_SUFFIX):
            audio.append(file)
        elif is_embedding(file.path):
            left_out["embeddings beside the audio; --set features.folder=DIR uses them"] += 1
        elif not file.path.lower().endswith(expected):
            others.append(file.path)
    if others:
        left_out[f"not in a format that is read ({listing(others, 4)})"] = len(others)
    return audio


def _needed_archives(
    files: list[FoundFile], edition: Edition, machines: Sequence[str], left_out: Counter[str]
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
        if owner is None and edition.is_official:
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
            names = [
                name for name in opened.namelist() if name.lower().endswith((".wav", ".npy")) and "/._" not in name
            ]
    except (*DAMAGE, ZipTooLargeError):
        return False  # unpacking it gives the message
    return all(tuple(name.split("/")[-3:]) in present for name in names)


def _place_official(
    audio: list[FoundFile], edition: Edition, machines: Sequence[str], left_out: Counter[str]
) -> list[tuple[FoundFile, Placement]]:
    by_lower_case = {machine.lower(): machine for machine in edition.machines}
    placed = []
    faults: dict[tuple[str, str, str], list[str]] = {}
    for file in audio:
        machine, folder, file_name = ["", *file.entry.path.split(os.sep)][-3:]
        if machines and by_lower_case.get(machine.lower()) not in machines:
            continue
        if folder.lower() == layout.RELABELLED_FOLDER:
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
    name: str, data: Path, audio: list[FoundFile], machines: Sequence[str], known: Dataset | None
) -> list[tuple[FoundFile, Placement]]:
    audio = sorted(audio, key=lambda file: (file.source.prefix, file.path))
    files = [OwnFile(file.root, file.path, _own_name(file), file.source.role) for file in audio]
    accepted = {clip.name for clip in known.clips} if known else set()
    if official := [
        file.root / file.path for file in files if file.name not in accepted and has_official_name(file.path)
    ]:
        raise UserError(
            f"These clips have the challenge's names, and --name would lose their machine types, sections, domains and "
            f"labels: {listing(official, 3)}. Use --year with their edition in place of --name, or rename them."
        )
    placements = place_own(name, data, files)
    chosen = choose_machines(machines, sorted({placement.machine for placement in placements}))
    return [pair for pair in zip(audio, placements, strict=True) if pair[1].machine in chosen]


def _own_name(file: FoundFile) -> str:
    """Score files name the audio that a stored embedding stands for."""
    name = "/".join(filter(None, (file.source.prefix, file.path)))
    stem = name[: -len(EMBEDDING_SUFFIX)] if is_embedding(name) else name
    return stem if stem.lower().endswith(AUDIO_SUFFIXES) else f"{stem}.wav"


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
    rules = dataset.rules
    if dataset.clips and dataset.has_audio:
        if mono := [dataset.file(clip) for clip in dataset.clips if clip.audio.channels < rules.channels]:
            raise UserError(f"Clips of {rules.name} have {rules.channels} channels. These do not: {listing(mono, 3)}")
        longest = max((*dataset.clips, *dataset.supplemental), key=lambda clip: clip.seconds)
        require_short_enough(dataset.file(longest), longest.seconds)
    training = {(Section.of(clip), clip.digest) for clip in dataset.clips if clip.split == "train"}
    copies = [clip for clip in dataset.clips if clip.split == "test" and (Section.of(clip), clip.digest) in training]
    if copies and rules.is_editable:
        raise copies_in_test_set([dataset.file(clip) for clip in copies])
    trained = {section for section, _ in training}
    tested = {(clip.machine, clip.section, clip.part) for clip in dataset.clips if clip.split == "test"}
    faults = [
        f"{machine}, {rules.section_word} {section:02d}"
        + (
            f": add the additional training set, {rules.archive_name(rules.records[1], machine)}"
            if part == "eval" and isinstance(rules, Edition) and rules.records
            else ""
        )
        for machine, section, part in sorted(tested)
        if Section(machine, section) not in trained
    ]
    if faults:
        raise UserError(bulleted(f"{dataset.folders[0]} has test clips but no training clips for:", faults, 8))


def copies_in_test_set(files: Sequence[Path]) -> UserError:
    files = list(dict.fromkeys(files))
    return UserError(
        f"{len(files)} test clip(s) are copies of training clips, so their results would mean nothing: "
        f"{listing(files, 4)}. Remove them from the test clips or from the training clips."
    )
