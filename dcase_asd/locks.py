"""Keeping two commands from writing to one folder at once."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from dcase_asd.files import PARTIAL_SUFFIX
from dcase_asd.progress import Progress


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
