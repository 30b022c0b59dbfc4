"""Files in a folder or inside a zip, read in place and within limits. Nothing is ever unpacked."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from os import walk
from pathlib import Path, PurePosixPath

from dcase_asd.errors import UserError

Location = Path | zipfile.Path

MAX_FILES = 200_000
MAX_ZIP_BYTES = 2**28
MAX_UNPACKED_BYTES = 2**30


@contextmanager
def files_in(path: Path) -> Iterator[dict[PurePosixPath, Location]]:
    """Every file below a folder or in a zip, by its relative path. Hidden files and a Mac's litter are left out."""
    if path.is_dir():
        yield _folder_files(path)
        return
    if not path.exists():
        raise UserError(f"{path} does not exist. Give a folder or a zip.")
    if path.stat().st_size > MAX_ZIP_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_ZIP_BYTES // 2**20} MiB for a zip of results.")
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise UserError(f"{path} is neither a folder nor a whole zip. Give the folder or zip of the CSVs.") from error
    with archive:
        yield _zip_files(archive, path)


def read_bytes(file: Location, limit: int) -> bytes:
    """A whole file of at most `limit` bytes."""
    try:
        with file.open("rb") as stream:
            content = stream.read(limit + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise UserError(f"{file} is damaged or encrypted ({error}). Make the zip again.") from error
    if len(content) > limit:
        raise UserError(f"{file} is larger than the limit of {limit / 2**20:g} MiB for such a file.")
    return content


def _is_litter(name: str) -> bool:
    return (name.startswith(".") and name != "..") or name == "__MACOSX"


def _folder_files(root: Path) -> dict[PurePosixPath, Location]:
    files: dict[PurePosixPath, Location] = {}
    for parent, folders, names in walk(root):
        folders[:] = sorted(folder for folder in folders if not _is_litter(folder))
        folder = Path(parent)
        relative = PurePosixPath(folder.relative_to(root).as_posix())
        files |= {relative / name: folder / name for name in sorted(names) if not _is_litter(name)}
        if len(files) > MAX_FILES:
            raise UserError(f"{root} holds more than {MAX_FILES:,} files. Give a folder further down.")
    return files


def _zip_files(archive: zipfile.ZipFile, path: Path) -> dict[PurePosixPath, Location]:
    members = archive.infolist()
    if len(members) > MAX_FILES or sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        raise UserError(
            f"{path} is past the limit of {MAX_FILES:,} files or {MAX_UNPACKED_BYTES // 2**30} GiB unpacked."
        )
    files: dict[PurePosixPath, Location] = {}
    for member in members:
        name = member.filename.replace("\\", "/")  # as some Windows tools write them
        relative = PurePosixPath(name)
        if name.endswith("/") or any(map(_is_litter, relative.parts)):
            continue
        # Python cannot bound how far the other methods expand in one step.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise UserError(f"{path} uses an unusual compression method. Zip it again with the default one, deflate.")
        if relative in files:
            raise UserError(f"{path} holds {relative} twice. Make the zip again.")
        files[relative] = zipfile.Path(archive, member.filename)
    return dict(sorted(files.items()))
