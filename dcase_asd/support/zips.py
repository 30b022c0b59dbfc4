"""Opening a stranger's zip within limits."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

MAX_ENTRIES = 200_000
MAX_INDEX_BYTES = 32 * 2**20
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError)
# Python cannot bound how far the other methods expand in one step.
SAFE_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


class ZipTooLargeError(Exception):
    """Too many entries, or too much content."""


class _ZipOnDisk(io.BufferedReader):
    """`zipfile` reads a zip's whole index at once, before its entries can be counted."""

    def read(self, size: int | None = -1) -> bytes:
        if size is not None and size > MAX_INDEX_BYTES:
            raise ZipTooLargeError
        return super().read(size)


@contextmanager
def open_zip(path: Path, max_unpacked_bytes: int) -> Iterator[zipfile.ZipFile]:
    """Raises `ZipTooLargeError`, or one of `DAMAGE`."""
    with _ZipOnDisk(io.FileIO(path)) as file, zipfile.ZipFile(file) as opened:
        entries = opened.infolist()
        if len(entries) > MAX_ENTRIES or sum(entry.file_size for entry in entries) > max_unpacked_bytes:
            raise ZipTooLargeError
        if any(entry.header_offset < 0 for entry in entries):  # which `zipfile` would report as a fault of the disk
            raise zipfile.BadZipFile("a part of it is missing")
        yield opened
