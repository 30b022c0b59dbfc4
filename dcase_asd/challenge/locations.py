"""Files in a folder or inside a zip, read in place and within limits. Nothing is ever unpacked."""

import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from os import walk
from pathlib import Path, PurePosixPath

from dcase_asd.support.errors import UserError
from dcase_asd.support.zips import DAMAGE, MAX_ENTRIES, SAFE_METHODS, ZipTooLargeError, open_zip

Location = Path | zipfile.Path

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
    with ExitStack() as stack:
        try:
            archive = stack.enter_context(open_zip(path, MAX_UNPACKED_BYTES))
        except ZipTooLargeError as error:
            limits = f"{MAX_ENTRIES:,} files or {MAX_UNPACKED_BYTES // 2**30} GiB unpacked"
            raise UserError(f"{path} is past the limit of {limits}.") from error
        except DAMAGE as error:
            raise UserError(f"{path} is neither a folder nor a whole zip. Give the CSVs' folder or zip.") from error
        yield _zip_files(archive, path)


def read_bytes(file: Location, limit: int) -> bytes:
    """A whole file of at most `limit` bytes."""
    try:
        with file.open("rb") as stream:
            content = stream.read(limit + 1)
    except (*DAMAGE, RuntimeError) as error:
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
        if len(files) > MAX_ENTRIES:
            raise UserError(f"{root} holds more than {MAX_ENTRIES:,} files. Give a folder further down.")
    return files


def _zip_files(archive: zipfile.ZipFile, path: Path) -> dict[PurePosixPath, Location]:
    files: dict[PurePosixPath, Location] = {}
    for member in archive.infolist():
        name = member.filename.replace("\\", "/")  # as some Windows tools write them
        relative = PurePosixPath(name)
        if name.endswith("/") or any(map(_is_litter, relative.parts)):
            continue
        if member.compress_type not in SAFE_METHODS:
            raise UserError(f"{path} uses an unusual compression method. Zip it again with the default one, deflate.")
        if relative in files:
            raise UserError(f"{path} holds {relative} twice. Make the zip again.")
        files[relative] = zipfile.Path(archive, member.filename)
    return dict(sorted(files.items()))
