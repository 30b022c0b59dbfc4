"""Computing the features of many segments, in threads or in batches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, islice
from pathlib import Path

import numpy as np

from dcase_asd.data.audio import with_sound
from dcase_asd.data.dataset import Segment
from dcase_asd.features.base import Array, BatchExtractor, Features
from dcase_asd.features.channels import read_channels, to_signal
from dcase_asd.features.profile import Frames, profile_column
from dcase_asd.features.sound_views import SoundViews
from dcase_asd.features.stored import StoredEmbeddings
from dcase_asd.support.errors import UserError
from dcase_asd.support.parallel import threaded_map
from dcase_asd.support.progress import Progress

Profiles = dict[tuple[int, Path, int, int | None], Array]  # by channel, file, start and stop
Change = Callable[[Segment, Array], Array]  # of a segment's samples, shaped (channels, samples)

_SAMPLES_PER_BATCH = 2**22


def extract(
    features: Features,
    segments: Sequence[Segment],
    device: str,
    progress: Progress,
    profiles: Profiles | None = None,
    change: Change | None = None,
) -> Iterator[Array]:
    """Each segment's matrix, in order.

    :param profiles: gets the segments' profiles too, if the same reading of the audio serves them.
    """
    if isinstance(features, StoredEmbeddings):
        return (features.read(segment.file) for segment in segments)
    return _from_audio(features, segments, device, progress, profiles if features.smooth_ends else None, change)


def profile_key(features: Features, segment: Segment) -> tuple[int, Path, int, int | None]:
    return features.channel_number, segment.file, segment.start, segment.stop


def _from_audio(
    features: Features,
    segments: Sequence[Segment],
    device: str,
    progress: Progress,
    profiles: Profiles | None,
    change: Change | None,
) -> Iterator[Array]:
    from threadpoolctl import threadpool_limits

    on_batches = features.batch_extractor(device)
    extractor = None if on_batches else features.extractor(device)
    for bank in features.mel_banks():  # before the threads start, or each would build them
        features.filters(bank)

    def one(segment: Segment) -> Array:
        """Its features, or its signal if that is to go into a batch."""
        channels = read_channels(segment, features)
        channels = change(segment, channels) if change else channels
        frames = None
        if profiles is not None:
            frames = Frames.of(channels[0], features.heard.rate)
            profiles[profile_key(features, segment)] = profile_column(frames)
        if frames and type(features) is SoundViews and len(channels) == 1 and not features.normalise:
            return features.of_frames(frames)
        signal = to_signal(channels, features, segment.file)
        return extractor(signal) if extractor else signal

    # One thread per clip and none within: it is faster, and a clip's bits do not depend on the number of cores.
    with progress.task("Extracting features", len(segments)) as task, threadpool_limits(1):
        found = threaded_map(one, with_sound(segments), chunk=max(1, min(4, len(segments) // 32)))
        for row, output in enumerate(_in_batches(on_batches, found) if on_batches else found):
            task.update(row + 1)
            yield _matrix(output, features, segments[row].file)


def _in_batches(extractor: BatchExtractor, signals: Iterable[Array]) -> Iterator[Array]:
    """Only clips of one length go together, as padding would change them."""
    for shape, alike in groupby(signals, np.shape):
        while batch := list(islice(alike, max(1, _SAMPLES_PER_BATCH // int(np.prod(shape))))):
            yield from extractor(np.stack(batch))


def _matrix(output: Array, features: Features, file: Path) -> Array:
    """Channels go side by side in each frame, or one below the other if the rows are bands."""
    matrix = np.asarray(output, np.float32)
    if matrix.ndim not in (1, 2, 3) or not matrix.size:
        raise UserError(
            f"{file}: its {features.kind} features are shaped {matrix.shape}. "
            "Expected (frames, size), or (channels, frames, size)."
        )
    if not np.isfinite(matrix).all():
        raise UserError(f"{file}: its {features.kind} features are not finite. Check the recording.")
    if matrix.ndim == 3:
        matrix = np.concatenate(matrix, axis=0 if features.pooled else 1)
    return np.ascontiguousarray(np.atleast_2d(matrix))
