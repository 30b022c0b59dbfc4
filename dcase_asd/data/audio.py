"""Reading audio files: with libsndfile where it can seek, which lets threads share a file, and else with FFmpeg."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from io import BufferedReader
from itertools import groupby
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, BinaryIO, cast

import numpy as np
from numpy.typing import NDArray

from dcase_asd.data import seekable_audio, streamed_audio
from dcase_asd.data.dataset import SAMPLE_RATE, AudioFormat, Segment
from dcase_asd.data.samples import Block, Samples, require_finite_samples, unreadable
from dcase_asd.support.errors import UserError

AUDIO_SUFFIXES = (*seekable_audio.SUFFIXES, *streamed_audio.SUFFIXES)
MIN_SECONDS = 0.1

_LARGEST_WAV = 2**32  # bytes
_ARRAY_STEP = 2**19  # samples


class MissingChannelError(Exception):
    def __init__(self, count: int) -> None:
        self.count = count  # of the file's channels


def check_audio(path: Path) -> AudioFormat:
    """Refuses a file that is damaged, incomplete, or outside the limits."""
    _require_content(path)
    found = _reader(path).check(path)
    require_long_enough(path, found.samples, found.rate)
    return found


def is_lossy(path: Path) -> bool:
    return path.suffix.lower() in streamed_audio.SUFFIXES and path.suffix.lower() not in (".flac", ".caf")


def require_long_enough(path: Path, samples: int, rate: int) -> None:
    if samples < MIN_SECONDS * rate:
        raise UserError(f"{path}: too short; it has {samples} samples, and a clip needs {MIN_SECONDS} s.")


def read_blocks(path: Path) -> Iterator[Block]:
    """A recording from start to end. Damage loses its own stretch, and nothing else."""
    _require_content(path)
    done = 0.0
    if _reader(path) is seekable_audio and not seekable_audio.outgrew_its_header(path):
        with suppress(seekable_audio.Undecodable):
            for block in seekable_audio.blocks(path):
                yield block
                done = block.end
            return
    for block in streamed_audio.blocks(path):
        if block.end > done:
            yield block.between(max(0, round((done - block.start) * block.rate)))


def read_stream(name: Path, stream: BufferedReader) -> Iterator[Block]:
    """WAV from a pipe, as it comes. A recorder cannot know the length, and writes 0 or a huge one."""
    size = re.search(rb"data(.{4})", stream.peek(), re.S)
    length = int.from_bytes(size[1], "little") if size else 1
    pipe = cast("BinaryIO", SimpleNamespace(read=stream.read1))
    return streamed_audio.blocks(name, pipe, endless=length == 0 or length in seekable_audio.UNKNOWN_LENGTH)


def array_blocks(name: Path, samples: NDArray[Any], rate: int) -> Iterator[Block]:
    """Floats with a full scale of 1, or 16-bit or 32-bit integers. Of two axes, the shorter is the channels'."""
    if samples.ndim not in (1, 2) or not (samples.dtype.kind == "f" or samples.dtype in (np.int16, np.int32)):
        raise UserError(
            f"The samples must be floats, int16 or int32, shaped (samples,) or (samples, channels). "
            f"These are {samples.dtype}, shaped {samples.shape}."
        )
    columns = samples[:, None] if samples.ndim == 1 else samples.T if len(samples) < samples.shape[1] else samples
    scale = np.float32(2.0 ** (1 - 8 * samples.itemsize) if samples.dtype.kind == "i" else 1)
    for first in range(0, len(columns) if columns.size else 0, _ARRAY_STEP):
        floats = columns[first : first + _ARRAY_STEP].astype(np.float32) * scale
        require_finite_samples(floats, name)
        yield Block(first / rate, floats, rate)


def _require_content(path: Path) -> None:
    if path.stat().st_size == 0:  # this also tells a missing file, which the readers would call unreadable
        raise unreadable(path, "it is empty")


def read_audio(
    segment: Segment, channels: Sequence[int] = (0,), *, rate: int = SAMPLE_RATE, smooth_ends: bool = False
) -> Samples:
    """The samples of these channels at this rate, shaped (channels, samples). Full scale is 1.

    :param smooth_ends: take any DC offset out while resampling, which would turn it into a click at each end.
    """
    stored, own_rate = segment.sound or _reader(segment.file).read(segment.file, segment.start, segment.stop)
    if max(channels) >= stored.shape[1]:
        raise MissingChannelError(stored.shape[1])
    samples = np.empty((len(channels), len(stored)), np.float32)
    for row, channel in zip(samples, channels, strict=True):
        np.multiply(stored[:, channel], np.float32(2**-15 if stored.dtype == np.int16 else 1), out=row)
    if own_rate == rate:
        return samples
    import soxr

    offsets = samples.mean(axis=1, keepdims=True) if smooth_ends else np.float32(0)
    samples -= offsets
    return np.stack([soxr.resample(row, own_rate, rate) for row in samples]) + offsets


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
    """A FLAC file, or a huge one, is opened to decide."""
    if path.suffix.lower() == ".flac":
        return seekable_audio if seekable_audio.is_flac_of_known_length(path) else streamed_audio
    if path.suffix.lower() not in seekable_audio.SUFFIXES:
        return streamed_audio
    is_huge = path.exists() and path.stat().st_size >= _LARGEST_WAV
    return streamed_audio if is_huge and seekable_audio.outgrew_its_header(path) else seekable_audio
