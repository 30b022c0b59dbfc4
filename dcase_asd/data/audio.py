"""Reading audio files: with libsndfile where it can seek, which lets threads share a file, and else with FFmpeg."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from types import ModuleType

import numpy as np

from dcase_asd.data import seekable_audio, streamed_audio
from dcase_asd.data.dataset import SAMPLE_RATE, AudioFormat, Segment
from dcase_asd.data.samples import Samples, unreadable
from dcase_asd.support.errors import UserError

AUDIO_SUFFIXES = (*seekable_audio.SUFFIXES, *streamed_audio.SUFFIXES)
MIN_SECONDS = 0.1


class MissingChannelError(Exception):
    def __init__(self, count: int) -> None:
        self.count = count  # of the file's channels


def check_audio(path: Path) -> AudioFormat:
    """Refuses a file that is damaged, incomplete, or outside the limits."""
    if path.stat().st_size == 0:  # this also tells a missing file, which the readers would call unreadable
        raise unreadable(path, "it is empty")
    found = _reader(path).check(path)
    if found.samples < MIN_SECONDS * found.rate:
        raise UserError(f"{path}: too short; it has {found.samples} samples, and a clip needs {MIN_SECONDS} s.")
    return found


def read_audio(segment: Segment, channels: Sequence[int] = (0,), *, smooth_ends: bool = False) -> Samples:
    """The samples of these channels at 16 kHz, shaped (channels, samples). Full scale is 1.

    :param smooth_ends: take any DC offset out while resampling, which would turn it into a click at each end.
    """
    stored, rate = segment.sound or _reader(segment.file).read(segment.file, segment.start, segment.stop)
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
    """The segments, with their samples if their file can only be read from its start. That is done once."""
    for (file, is_unread_span), run in groupby(segments, lambda one: (one.file, _is_unread_span(one))):
        own = list(run)
        if is_unread_span and _reader(file) is streamed_audio:
            sounds = streamed_audio.read_spans(file, [(one.start, one.stop) for one in own])
            yield from (one._replace(sound=sound) for one, sound in zip(own, sounds, strict=True))
        else:
            yield from own


def _is_unread_span(segment: Segment) -> bool:
    return segment.stop is not None and segment.sound is None


def _reader(path: Path) -> ModuleType:
    """A FLAC file is opened to decide."""
    if path.suffix.lower() == ".flac":
        return seekable_audio if seekable_audio.is_flac_of_known_length(path) else streamed_audio
    return seekable_audio if path.suffix.lower() in seekable_audio.SUFFIXES else streamed_audio
