"""What phones and recorders write, read with FFmpeg through PyAV. Of a video, the first sound track is read."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from dcase_asd.data.samples import AudioFormat, Samples, cut_short, require_at_most, require_finite_samples, unreadable

if TYPE_CHECKING:
    from av import AudioStream
    from av.container import InputContainer

SUFFIXES = (
    *(".flac", ".mp3", ".m4a", ".mp4", ".aac", ".ogg", ".oga", ".opus"),
    *(".caf", ".wma", ".amr", ".3gp", ".webm", ".mov"),
)

_SAMPLES_PER_BLOCK = 2**16
_CODEC_SECONDS = 0.25  # a codec's delay and padding may differ from the stated length by this much


def check(path: Path, max_seconds: float) -> AudioFormat:
    """Only decoding shows the true length, and any damage."""
    with _sound_track(path) as track:
        stated = _stated_seconds(track)
        require_at_most(stated, max_seconds, path)
        samples = 0
        for block in _blocks(track):
            require_finite_samples(block, path)
            samples += len(block)
            require_at_most(samples / track.rate, max_seconds, path)
        if samples / track.rate < stated - _CODEC_SECONDS:
            raise cut_short(path)
        return AudioFormat(track.rate, track.layout.nb_channels, samples)


def read(path: Path, start: int, stop: int | None) -> tuple[Samples, int]:
    """The samples, shaped (samples, channels), and their rate."""
    with _sound_track(path) as track:
        return np.concatenate(list(_blocks(track)))[start:stop], track.rate


@contextmanager
def _sound_track(path: Path) -> Iterator["AudioStream"]:
    import av

    try:
        # FFmpeg gets an open file and no protocol, so neither a name nor a playlist can make it open anything else.
        with (
            path.open("rb") as file,
            av.open(file, "r", options={"protocol_whitelist": "none"}, metadata_errors="replace") as media,
        ):
            if not media.streams.audio or media.streams.audio[0].codec_context is None:
                raise unreadable(path, "it has no sound track")
            yield media.streams.audio[0]
    except (av.FFmpegError, OSError, ValueError) as error:
        raise unreadable(path, getattr(error, "strerror", None) or str(error)) from error


def _blocks(track: "AudioStream") -> Iterator[Samples]:
    """Each shaped (samples, channels)."""
    import av

    to_floats = av.AudioResampler("flt", frame_size=_SAMPLES_PER_BLOCK)
    for frame in chain(cast("InputContainer", track.container).decode(track), [None]):
        for block in to_floats.resample(frame):
            yield np.asarray(block.to_ndarray(), np.float32).reshape(block.samples, -1)


def _stated_seconds(track: "AudioStream") -> float:
    """0 where FFmpeg only estimates it from the bit rate, as for bare AAC or for an MP3 without a header frame."""
    container = track.container.format.name
    is_exact = container.startswith(("flac", "mov")) or (container == "mp3" and track.start_time)
    return float(track.duration * track.time_base) if is_exact and track.duration and track.time_base else 0.0
