"""Reading audio files: uncompressed ones with libsndfile, which is ten times as fast, and all others with FFmpeg."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dcase_asd.data import compressed_audio, plain_audio
from dcase_asd.data.dataset import SAMPLE_RATE, Segment
from dcase_asd.data.samples import AudioFormat, Samples
from dcase_asd.errors import UserError
from dcase_asd.files import file_digest

AUDIO_SUFFIXES = (*plain_audio.SUFFIXES, *compressed_audio.SUFFIXES)
MIN_SECONDS = 0.1


class AudioFacts(NamedTuple):
    rate: int
    channels: int
    samples: int
    digest: str


class MissingChannelError(Exception):
    def __init__(self, count: int) -> None:
        self.count = count  # of the file's channels


def check_audio(path: Path) -> AudioFormat:
    """Refuses a file that is damaged, incomplete, or outside the limits."""
    path.stat()  # the readers would call a missing file unreadable
    found = (compressed_audio if _is_compressed(path) else plain_audio).check(path)
    if found.samples < MIN_SECONDS * found.rate:
        raise UserError(f"{path}: too short; it has {found.samples} samples, and a clip needs {MIN_SECONDS} s.")
    return found


def inspect_audio(path: Path) -> AudioFacts:
    return AudioFacts(*check_audio(path), file_digest(path))


def read_audio(segment: Segment, channels: Sequence[int] = (0,), *, smooth_ends: bool = False) -> Samples:
    """The samples of these channels at 16 kHz, shaped (channels, samples). Full scale is 1.

    :param smooth_ends: take any DC offset out while resampling, which would turn it into a click at each end.
    """
    reader = compressed_audio if _is_compressed(segment.file) else plain_audio
    stored, rate = segment.sound or reader.read(segment.file, segment.start, segment.stop)
    if max(channels) >= stored.shape[1]:
        raise MissingChannelError(stored.shape[1])
    samples = np.empty((len(channels), len(stored)), np.float32)
    for row, channel in zip(samples, channels, strict=True):
        np.multiply(stored[:, channel], np.float32(2**-15 if stored.dtype == np.int16 else 1), out=row)
    if rate == SAMPLE_RATE:
        return samples
    import soxr

    offsets = samples.mean(axis=1, keepdims=True) if smooth_ends else np.float32(0)
    samples -= offsets
    return np.stack([soxr.resample(row, rate, SAMPLE_RATE) for row in samples]) + offsets


def with_sound(segments: Iterable[Segment]) -> Iterator[Segment]:
    """The segments, those of a compressed recording with their samples. Such a file is decoded once, from its start."""
    for (file, is_decoded_here), run in groupby(segments, lambda one: (one.file, _needs_decoding(one))):
        own = list(run)
        if is_decoded_here:
            sounds = compressed_audio.read_spans(file, [(one.start, one.stop) for one in own])
            yield from (one._replace(sound=sound) for one, sound in zip(own, sounds, strict=True))
        else:
            yield from own


def _needs_decoding(segment: Segment) -> bool:
    return segment.stop is not None and segment.sound is None and _is_compressed(segment.file)


def _is_compressed(path: Path) -> bool:
    return path.suffix.lower() not in plain_audio.SUFFIXES
