"""Computing the features of many segments, in threads."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from dcase_asd.data.audio import with_sound
from dcase_asd.data.dataset import Segment
from dcase_asd.features.base import Array, Features
from dcase_asd.features.channels import read_channels, to_signal
from dcase_asd.features.profile import Frames, profile_column
from dcase_asd.features.sound_views import SoundViews
from dcase_asd.features.stored import StoredEmbeddings
from dcase_asd.support.errors import UserError
from dcase_asd.support.parallel import threaded_map
from dcase_asd.support.progress import Progress

Profiles = dict[tuple[int, Path, int, int | None], Array]  # by channel, file, start and stop


def extract(
    features: Features, segments: Sequence[Segment], device: str, progress: Progress, profiles: Profiles | None = None
) -> Iterator[Array]:
    """Each segment's matrix, in order.

    :param profiles: gets the segments' profiles too, if the same reading of the audio serves them.
    """
    if isinstance(features, StoredEmbeddings):
        return (features.read(segment.file) for segment in segments)
    return _from_audio(features, segments, device, progress, profiles if features.smooth_ends else None)


def profile_key(features: Features, segment: Segment) -> tuple[int, Path, int, int | None]:
    return features.channel_number, segment.file, segment.start, segment.stop


def _from_audio(
    features: Features, segments: Sequence[Segment], device: str, progress: Progress, profiles: Profiles | None
) -> Iterator[Array]:
    from threadpoolctl import threadpool_limits

    extractor = features.extractor(device)
    for bank in features.mel_banks():  # before the threads start, or each would build them
        features.filters(bank)

    def one(segment: Segment) -> Array:
        channels = read_channels(segment, features)
        frames = None
        if profiles is not None:
            frames = Frames.of(channels[0], features.heard.rate)
            profiles[profile_key(features, segment)] = profile_column(frames)
        if frames and type(features) is SoundViews and len(channels) == 1 and not features.normalise:
            return features.of_frames(frames)
        matrix = np.ascontiguousarray(extractor(to_signal(channels, features, segment.file)), np.float32)
        if not np.isfinite(matrix).all():
            raise UserError(f"{segment.file}: its {features.kind} features are not finite. Check the recording.")
        return matrix

    # One thread per clip and none within: it is faster, and a clip's bits do not depend on the number of cores.
    with progress.task("Extracting features", len(segments)) as task, threadpool_limits(1):
        for done, matrix in enumerate(
            threaded_map(one, with_sound(segments), chunk=max(1, min(4, len(segments) // 32))), 1
        ):
            task.update(done)
            yield matrix
