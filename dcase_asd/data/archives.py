"""Unpacking zips of audio: each into a folder of its own, whole or not at all, and never outside it."""

import re
import shutil
import stat
import zipfile
from collections.abc import Sequence
from pathlib import Path

from dcase_asd.support.errors import UserError
from dcase_asd.support.files import PARTIAL_SUFFIX, fingerprint
from dcase_asd.support.progress import Progress, Task
from dcase_asd.support.zips import DAMAGE, MAX_ENTRIES, SAFE_METHODS, ZipTooLargeError, open_zip

MAX_UNPACKED_BYTES = 64 * 2**30
MAX_DEPTH = 32

_STAMP = ".unpacked"
_ENCRYPTED = 0x1


def unpack_archives(archives: Sequence[Path], into: Path, progress: Progress) -> list[Path]:
    """The folders below `into` that hold the archives' contents. The caller holds the lock of `into`'s parent."""
    return [_unpacked(archive, into, progress) for archive in _newest_releases(archives, progress)]


def _newest_releases(archives: Sequence[Path], progress: Progress) -> list[Path]:
    """Leave out `x.zip` where the organisers' corrected `x_r2.zip` is there too."""
    releases = {archive: release_of(archive.name) for archive in archives}
    newest = {name: (number, archive) for archive, (name, number) in sorted(releases.items(), key=lambda r: r[1])}
    kept = []
    for archive, (name, number) in releases.items():
        if number < newest[name][0]:
            progress.note(f"Leaving out {archive.name}, which {newest[name][1].name} replaces.")
        else:
            kept.append(archive)
    return kept


def release_of(name: str) -> tuple[str, int]:
    """A file's name as first released, and the number of this release: `x_r2.zip` gives `x.zip` and 2."""
    match = re.fullmatch(r"(.*)_r(\d)(\.\w+)", name)
    return (match[1] + match[3], int(match[2])) if match else (name, 1)


def _unpacked(archive: Path, into: Path, progress: Progress) -> Path:
    status = archive.stat()
    stamp = fingerprint(status.st_size, status.st_mtime_ns)
    # The same name occurs in several editions, so the place tells two archives apart.
    folder = into / f"{archive.stem}-{fingerprint(str(archive.resolve()))[:8]}"
    if (folder / _STAMP).is_file() and (folder / _STAMP).read_text() == stamp:
        return folder
    partial, outdated = into / f".new{PARTIAL_SUFFIX}", into / f".old{PARTIAL_SUFFIX}"
    partial.mkdir(parents=True)
    try:
        with progress.task(f"Unpacking {archive.name}", 1) as task:
            _extract(archive, partial, task)
        (partial / _STAMP).write_text(stamp)
        if folder.exists():
            folder.rename(outdated)
        partial.rename(folder)
    except ZipTooLargeError as error:
        raise _too_large(archive) from error
    except DAMAGE as error:
        raise UserError(
            f"{archive} is damaged or no zip archive ({error}). Delete it and download it again."
        ) from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)
        shutil.rmtree(outdated, ignore_errors=True)
    return folder


def _extract(archive: Path, folder: Path, task: Task) -> None:
    with open_zip(archive, MAX_UNPACKED_BYTES) as opened:
        entries = opened.infolist()
        size = sum(entry.file_size for entry in entries)
        targets = [(entry, target) for entry in entries if (target := _target(entry, archive, folder))]
        if size > (free := shutil.disk_usage(folder).free):
            raise UserError(
                f"{archive} unpacks to {size / 1e9:.1f} GB, and {folder.parent} has {free / 1e9:.1f} GB free. "
                "Free some space, or move the workspace with --workspace."
            )
        for done, (entry, target) in enumerate(targets):
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                with opened.open(entry) as source, target.open("xb") as stream:
                    shutil.copyfileobj(source, stream, 2**20)
            except (FileExistsError, NotADirectoryError) as error:
                raise UserError(f"{archive} has two entries for '{entry.filename}'. Make the zip again.") from error
            task.update(done / len(targets))


def _target(entry: zipfile.ZipInfo, archive: Path, folder: Path) -> Path | None:
    """Where an entry goes; None for a folder, a hidden file or a Mac's litter."""
    parts = entry.filename.replace("\\", "/").split("/")
    if not parts[-1] or "__MACOSX" in parts or parts[-1].startswith("."):
        return None
    target = folder.joinpath(*parts)
    if not parts[0] or ".." in parts or not target.is_relative_to(folder) or stat.S_ISLNK(entry.external_attr >> 16):
        raise UserError(
            f"{archive} is not safe to unpack: '{entry.filename}' is a link or leads outside its folder. "
            "Get the archive from its source."
        )
    if len(parts) > MAX_DEPTH:
        raise _too_large(archive)
    if entry.compress_type not in SAFE_METHODS or entry.flag_bits & _ENCRYPTED:
        raise UserError(f"{archive} is encrypted or unusually compressed. Unpack it yourself and give the folder.")
    return target


def _too_large(archive: object) -> UserError:
    return UserError(
        f"{archive} is past the limit of {MAX_ENTRIES:,} entries, {MAX_DEPTH} levels or {MAX_UNPACKED_BYTES >> 30} GiB "
        "unpacked. If you trust it, unpack it yourself and give the folder."
    )
