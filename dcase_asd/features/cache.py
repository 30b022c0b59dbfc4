"""The features of many clips, extracted in threads and kept once on disk."""

import json
import mmap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dcase_asd.allocator import reusing_memory
from dcase_asd.data.dataset import Clip, Dataset
from dcase_asd.errors import UserError
from dcase_asd.features.base import Array, Features
from dcase_asd.features.channels import read_signal
from dcase_asd.files import atomic_writer, fingerprint, write_atomically
from dcase_asd.locks import locked
from dcase_asd.parallel import threaded_map
from dcase_asd.progress import Progress


@dataclass(frozen=True)
class FeatureSet:
    """Several clips' matrices, one after another."""

    frames: Array  # (all clips' frames, size)
    lengths: NDArray[np.int64]  # (clips,)
    mapping: mmap.mmap | None = None  # behind `frames`, if they lie in the cache

    @classmethod
    def of(cls, matrices: Sequence[Array]) -> "FeatureSet":
        return cls(np.concatenate(matrices), np.array([len(matrix) for matrix in matrices], np.int64))

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        return np.cumsum(self.lengths) - self.lengths

    def release(self) -> None:
        """Give the mapped pages back until they are read again, so that finished models take no memory."""
        if self.mapping and hasattr(mmap, "MADV_DONTNEED"):
            self.mapping.madvise(mmap.MADV_DONTNEED)

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, clip: int) -> Array:
        return self.frames[self.starts[clip] : self.starts[clip] + self.lengths[clip]]


def extract(features: Features, paths: Sequence[Path], device: str, progress: Progress) -> Iterator[Array]:
    """Each file's matrix, in order."""
    from threadpoolctl import threadpool_limits

    extractor = features.extractor(device)

    def one(path: Path) -> Array:
        matrix = np.ascontiguousarray(extractor(read_signal(path, features)), np.float32)
        if not np.isfinite(matrix).all():
            raise UserError(f"{path}: its {features.kind} features are not finite. Check the recording.")
        return matrix

    # One thread per clip and none within: it is faster, and a clip's bits do not depend on the number of cores.
    with progress.task("Extracting features", len(paths)) as task, threadpool_limits(1), reusing_memory():
        for done, matrix in enumerate(threaded_map(one, paths, chunk=max(1, min(8, len(paths) // 32))), 1):
            task.update(done)
            yield matrix


@dataclass(frozen=True)
class FeatureCache:
    folder: Path
    dataset: Dataset
    device: str
    progress: Progress

    def load(self, features: Features, clips: Sequence[Clip]) -> FeatureSet:
        """Mapped from disk, so that memory is used only while they are read."""
        folder = self.folder / fingerprint(features.identity(), [clip.digest for clip in clips])
        frames, index = folder / "frames.float32", folder / "index.json"
        with locked(folder, "the same features", self.progress):
            if not (index.exists() and frames.exists()):
                self._write(features, clips, frames, index)
        shapes = np.array(json.loads(index.read_bytes()), np.int64)  # (clips, 2)
        if frames.stat().st_size != 4 * shapes.prod(axis=1).sum():  # a power cut can leave a renamed file short
            index.unlink()
            return self.load(features, clips)
        with frames.open("rb") as stream:
            mapping = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_COPY)  # PyTorch wants writable memory
        return FeatureSet(np.frombuffer(mapping, np.float32).reshape(-1, shapes[0, 1]), shapes[:, 0].copy(), mapping)

    def _write(self, features: Features, clips: Sequence[Clip], frames: Path, index: Path) -> None:
        self.dataset.require_files()
        shapes = []
        with atomic_writer(frames, durable=False) as stream:
            for matrix in extract(features, [self.dataset.file(clip) for clip in clips], self.device, self.progress):
                stream.write(matrix.data)
                shapes.append(matrix.shape)
        write_atomically(index, json.dumps(shapes))
