"""Writing files so that no partial one ever has a final name, and fingerprinting what they were made from."""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

import filelock
import xxhash

from dcase_asd.support.errors import UserError
from dcase_asd.support.progress import Progress

AnyPath = str | os.PathLike[str]

PARTIAL_SUFFIX = ".partial"


def as_paths(given: AnyPath | Sequence[AnyPath]) -> list[Path]:
    return [Path(given)] if isinstance(given, str | os.PathLike) else [Path(one) for one in given]


@contextmanager
def atomic_writer(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """A stream whose content appears under `path` whole or not at all.

    :param durable: wait for the disk, so that the content also survives a power cut.
    """
    partial = path.with_name(f".{secrets.token_hex(6)}{PARTIAL_SUFFIX}")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with partial.open("wb") as stream:
            yield stream
            stream.flush()
            if durable:
                os.fsync(stream.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes | str) -> None:
    with atomic_writer(path) as stream:
        stream.write(content.encode() if isinstance(content, str) else content)


def read_limited(path: Path, limit: int) -> bytes:
    """A whole file of at most `limit` bytes."""
    with path.open("rb") as stream:
        content = stream.read(limit + 1)
    if len(content) > limit:
        raise UserError(f"{path} is larger than the limit of {limit / 2**20:g} MiB for such a file.")
    return content


def digest(content: bytes) -> str:
    """Tells contents apart; it is no defence against forgery."""
    return xxhash.xxh3_128_hexdigest(content)


def file_digest(path: Path) -> str:
    """The `digest` of a file of any size."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, xxhash.xxh3_128).hexdigest()


def file_state(stat: os.stat_result) -> str:
    """While this is unchanged, the file's content is taken to be unchanged too."""
    return f"{stat.st_ino}:{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}"


def entry_state(entry: os.DirEntry[str]) -> str:
    """On Windows an entry's own `stat` has no inode, so its state would never be that of the same file's path."""
    return file_state(os.stat(entry.path))  # noqa: PTH116


def remembered_digest(path: Path) -> str:
    """The file is read again only if its state has changed."""
    return _digest_in_state(str(path.absolute()), file_state(path.stat()))


@lru_cache(maxsize=4096)
def _digest_in_state(path: str, _state: str) -> str:
    return file_digest(Path(path))


def fingerprint(*values: object) -> str:
    """The digest of anything that JSON can hold."""
    return digest(json.dumps(values, sort_keys=True).encode())


@contextmanager
def locked(folder: Path, what: str, progress: Progress) -> Iterator[None]:
    """Wait for the folder, and clear what a killed holder left in it. The system frees a dead process's lock."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / ".lock", is_singleton=True)  # one object per path, so it can be taken again
    try:
        lock.acquire(timeout=0.2)
    except filelock.Timeout:
        progress.note(f"Waiting for another command that is working on {what}.")
        lock.acquire()
    try:
        if lock.lock_counter == 1:
            for pattern in (f".*{PARTIAL_SUFFIX}", f"*/.*{PARTIAL_SUFFIX}"):
                for leftover in folder.glob(pattern):
                    _remove(leftover)
        yield
    finally:
        lock.release()


def _remove(leftover: Path) -> None:
    if leftover.is_dir():  # a zip is unpacked into a folder with a temporary name
        shutil.rmtree(leftover)
    else:
        leftover.unlink(missing_ok=True)
