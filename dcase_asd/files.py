"""Writing files so that no partial one ever has a final name, and fingerprinting what they were made from."""

import hashlib
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import xxhash

from dcase_asd.errors import UserError

AnyPath = str | os.PathLike[str]

PARTIAL_SUFFIX = ".partial"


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


def fingerprint(*values: object) -> str:
    """The digest of anything that JSON can hold."""
    return digest(json.dumps(values, sort_keys=True).encode())
