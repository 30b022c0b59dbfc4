"""Computing the features of many segments, in threads."""

from collections.abc import Iterator, Sequence

import numpy as np

from dcase_asd.data.dataset import Segment
from dcase_asd.data.embedding_files import read_embedding
from dcase_asd.errors import UserError
from dcase_asd.features.base import Array, Features
from dcase_asd.features.channels import read_signal
from dcase_asd.features.stored import StoredEmbeddings
from dcase_asd.parallel import threaded_map
from dcase_asd.progress import Progress


def extract(features: Features, segments: Sequence[Segment], device: str, progress: Progress) -> Iterator[Array]:
    """Each segment's matrix, in order."""
    if isinstance(features, StoredEmbeddings):
        return (read_embedding(segment.file) for segment in segments)
    return _from_audio(features, segments, device, progress)


def _from_audio(features: Features, segments: Sequence[Segment], device: str, progress: Progress) -> Iterator[Array]:
    from threadpoolctl import threadpool_limits

    extractor = features.extractor(device)
    for bank in features.mel_banks():  # before the threads start, or each would build them
        features.filters(bank)

    def one(segment: Segment) -> Array:
        matrix = np.ascontiguousarray(extractor(read_signal(segment, features)), np.float32)
        if not np.isfinite(matrix).all():
            raise UserError(f"{segment.file}: its {features.kind} features are not finite. Check the recording.")
        return matrix

    # One thread per clip and none within: it is faster, and a clip's bits do not depend on the number of cores.
    with progress.task("Extracting features", len(segments)) as task, threadpool_limits(1):
        for done, matrix in enumerate(threaded_map(one, segments, chunk=max(1, min(8, len(segments) // 32))), 1):
            task.update(done)
            yield matrix
