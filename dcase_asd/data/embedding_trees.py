"""Writing a tree of embeddings so that it never mixes old and new files, and never replaces a user's own."""

import io
import json
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dcase_asd.support.errors import UserError, listing
from dcase_asd.support.files import PARTIAL_SUFFIX, digest, file_digest, locked, write_atomically
from dcase_asd.support.progress import Progress

_LEDGER = ".embedded"  # in the tree's top folder: the digests of the files that `embed` wrote
_UNFINISHED = ".unfinished"  # beside it, while the files are being exchanged

Ledger = dict[str, dict[str, list[str]]]  # by machine type and path


def write_tree(
    folder: Path, embeddings: Iterable[tuple[str, str, NDArray[np.float32]]], progress: Progress
) -> list[Path]:
    """Replace all that was written for these machine types. Each embedding comes with its machine type and path."""
    if not (folder / _LEDGER).exists() and any(folder.rglob("*.npy")):
        raise UserError(f"{folder} already holds .npy files that embed did not write. Choose another --output.")
    with locked(folder, str(folder), progress):
        staging = folder / f".new{PARTIAL_SUFFIX}"
        try:
            new = _stage(staging, embeddings)
            _exchange(folder, staging, new)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    return [folder / path for own in new.values() for path in own]


def require_finished(files: Iterable[str]) -> None:
    """Refuses files of a tree that `embed` was stopped in."""
    folders = {Path(folder) for folder in {os.path.dirname(file) for file in files}}  # noqa: PTH120
    for folder in sorted({above for one in folders for above in (one, *one.absolute().parents)}):
        if (folder / _UNFINISHED).exists():
            raise UserError(f"embed was stopped while it wrote {folder}, which may mix two recipes. Run it again.")


def _stage(staging: Path, embeddings: Iterable[tuple[str, str, NDArray[np.float32]]]) -> Ledger:
    staged: Ledger = {}
    staging.mkdir()
    for machine, path, embedding in embeddings:
        np.save(content := io.BytesIO(), embedding)
        (staging / digest(path.encode())).write_bytes(content.getvalue())
        staged.setdefault(machine, {})[path] = [digest(content.getvalue())]
    return staged


def _exchange(folder: Path, staging: Path, new: Ledger) -> None:
    old, unfinished = _read(folder / _LEDGER), _read(folder / _UNFINISHED)
    both: Ledger = {machine: {} for machine in new}  # what each file may be at any moment of the exchange
    for machine, own in both.items():
        for ledger in (old, unfinished, new):
            for path, digests in ledger.get(machine, {}).items():
                own[path] = sorted({*own.get(path, ()), *digests})
    present = {
        folder / path: digests for own in both.values() for path, digests in own.items() if (folder / path).exists()
    }
    if foreign := [file for file, digests in present.items() if file_digest(file) not in digests]:
        raise UserError(
            f"{folder} holds {len(foreign):,} file(s) that embed did not write, or that were changed since: "
            f"{listing(foreign, 3)}. Move or delete them, or choose another --output."
        )
    write_atomically(folder / _LEDGER, json.dumps(old))
    write_atomically(folder / _UNFINISHED, json.dumps(unfinished | both))
    for file in present:  # all of them first, so that even a copy of the folder holds no mixture
        file.unlink()
    paths = [path for own in new.values() for path in own]
    for parent in {path.rpartition("/")[0] for path in paths}:
        (folder / parent).mkdir(parents=True, exist_ok=True)
    for path in paths:
        (staging / digest(path.encode())).replace(folder / path)
    write_atomically(folder / _LEDGER, json.dumps(old | new))
    if rest := {machine: own for machine, own in unfinished.items() if machine not in new}:
        write_atomically(folder / _UNFINISHED, json.dumps(rest))
    else:
        (folder / _UNFINISHED).unlink()


def _read(path: Path) -> Ledger:
    """Empty if it is missing or damaged. Every file then counts as the user's. Only paths inside the tree count."""
    try:
        ledger = json.loads(path.read_bytes())
        return {
            machine: {
                file: digests for file, digests in own.items() if not Path(file).anchor and ".." not in Path(file).parts
            }
            for machine, own in ledger.items()
        }
    except (FileNotFoundError, ValueError, AttributeError):
        return {}
