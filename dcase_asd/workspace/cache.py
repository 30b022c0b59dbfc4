"""The workspace's cache: features and embeddings of single clips, and trained networks."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from numpy.typing import NDArray

from dcase_asd.features.feature_set import FeatureSet
from dcase_asd.support.errors import UserError
from dcase_asd.support.files import digest, locked, write_atomically
from dcase_asd.support.progress import Progress
from dcase_asd.workspace.packs import DamagedPack, Pack, open_matrices, packs_in, write_pack

Kind = Literal["features", "embeddings", "networks"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_DESCRIPTION = "about.txt"
_EXTRA = ".extra"
_LONGEST_DESCRIPTION = 200
_DIGEST_LENGTH = 32  # a clip's key starts with the digest of its recording


class CacheEntry(NamedTuple):
    kind: Kind
    key: str
    description: str
    clips: int
    bytes: int


@dataclass(frozen=True)
class Cache:
    root: Path
    progress: Progress

    def folder(self, kind: Kind, key: str) -> Path:
        return self.root / kind / key

    def describe(self, folder: Path, description: str) -> None:
        """For the user's listing. The caller holds the folder's lock."""
        if not (folder / _DESCRIPTION).exists():
            write_atomically(folder / _DESCRIPTION, description.encode(errors="replace"))

    def matrices(
        self,
        folder: Path,
        description: str,
        keys: Sequence[str],
        compute: Callable[[list[int]], Iterable[NDArray[Any]]],
    ) -> FeatureSet:
        """One matrix for each key. `compute` gets the positions of the keys that are not stored yet."""
        with locked(folder, f"the same {folder.parent.name}", self.progress):
            packs, written = packs_in(folder), list[Pack]()
            while True:
                stored = {key for pack in (*written, *packs) for key in pack.keys}
                if missing := {key: position for position, key in enumerate(keys) if key not in stored}:
                    self.describe(folder, description)
                    written.append(write_pack(folder, list(missing), compute(list(missing.values()))))
                try:
                    return open_matrices([*packs, *written], keys)
                except DamagedPack as damaged:
                    if damaged.pack in written:
                        raise UserError(
                            f"{damaged.pack.path} does not read as it was written. Check the disk."
                        ) from None
                    self.discard(damaged.pack.path)
                    packs.remove(damaged.pack)

    def read_extra(self, folder: Path, name: str) -> bytes | None:
        """Something small that lies beside the packs. None if it is missing or damaged."""
        with suppress(FileNotFoundError):
            checksum, _, content = (folder / f"{name}{_EXTRA}").read_bytes().partition(b"\n")
            return content if checksum == digest(content).encode() else None
        return None

    def write_extra(self, folder: Path, name: str, content: bytes) -> None:
        with locked(folder, f"the same {folder.parent.name}", self.progress):
            write_atomically(folder / f"{name}{_EXTRA}", f"{digest(content)}\n".encode() + content)

    def discard(self, file: Path) -> None:
        """The caller holds the folder's lock."""
        self.progress.note(f"{file} is damaged, so its content is computed again.")
        file.unlink()

    def read_only(self) -> "ReadOnlyCache":
        return ReadOnlyCache(self.root, self.progress)

    def entries(self) -> list[CacheEntry]:
        entries = []
        for kind in KINDS:
            for folder in sorted((self.root / kind).glob("*/")):
                if size := sum(file.stat().st_size for file in _files(folder)):
                    about = folder / _DESCRIPTION
                    description = (
                        about.read_text("utf-8", "replace")[:_LONGEST_DESCRIPTION]
                        if about.exists()
                        else "from an earlier release"
                    )
                    clips = sum(len(pack.keys) for pack in packs_in(folder))
                    entries.append(CacheEntry(kind, folder.name, description, clips, size))
        return entries

    def free(self, entry: CacheEntry, keeping: Collection[str] = ()) -> None:
        """:param keeping: digests of recordings. Packs that hold a clip of one of them stay."""
        folder = self.folder(entry.kind, entry.key)
        with locked(folder, f"the cached {entry.kind}", self.progress):
            kept = {pack.path for pack in packs_in(folder) if any(key[:_DIGEST_LENGTH] in keeping for key in pack.keys)}
            for file in _files(folder):
                if file not in kept and not (kept and file.name.endswith((_DESCRIPTION, _EXTRA))):
                    file.unlink()


class NotCached(Exception):
    """A read-only cache lacks a clip."""


class ReadOnlyCache(Cache):
    """Gives what is stored, and computes nothing. It needs no lock, since a pack never changes."""

    def matrices(
        self,
        folder: Path,
        description: str,
        keys: Sequence[str],
        compute: Callable[[list[int]], Iterable[NDArray[Any]]],
    ) -> FeatureSet:
        packs = packs_in(folder)
        if {key for pack in packs for key in pack.keys}.issuperset(keys):
            with suppress(DamagedPack):
                return open_matrices(packs, keys)
        raise NotCached(description)


def _files(folder: Path) -> list[Path]:
    return [file for file in folder.iterdir() if file.name != ".lock"]
