"""What phones and recorders write, decoded from its start by FFmpeg. Of a video, the first sound track is read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from dcase_asd.data.dataset import AudioFormat
from dcase_asd.data.samples import Samples, Sound, cut_short, require_finite_samples, require_within_limit, unreadable

if TYPE_CHECKING:
    from av import AudioStream
    from av.container import InputContainer

SUFFIXES = (
    *(".flac", ".mp3", ".m4a", ".mp4", ".aac", ".ogg", ".oga", ".opus"),
    *(".caf", ".wma", ".amr", ".3gp", ".webm", ".mov"),
)

_SAMPLES_PER_BLOCK = 2**16
_CODEC_SECONDS = 0.25  # a codec's delay and padding may differ from the stated length by this much


def check(path: Path) -> AudioFormat:
    """Only decoding shows the true length, and any damage."""
    with _sound_track(path) as track:
        stated = _stated_seconds(track)
        require_within_limit(stated, path)
        samples = 0
        for block in _blocks(track):
            require_finite_samples(block, path)
            samples += len(block)
            require_within_limit(samples / track.cctx.rate, path)
        if samples / track.cctx.rate < stated - _CODEC_SECONDS:
            raise cut_short(path)
        return AudioFormat(track.cctx.rate, track.cctx.layout.nb_channels, samples)


def read(path: Path, start: int, stop: int | None) -> Sound:
    (sound,) = read_spans(path, [(start, stop)])
    return sound


def read_spans(path: Path, spans: Sequence[tuple[int, int | None]]) -> Iterator[Sound]:
    """Seeking is not exact in every format, so this decodes from the start, and again for a span that goes back."""
    while spans:
        with _sound_track(path) as track:
            blocks, kept, first, end = _blocks(track), list[Samples](), 0, 0  # `kept` holds the samples first to end
            for number, (start, stop) in enumerate(spans):  # noqa: B007
                if start < first:
                    break
                while (stop is None or end < stop) and (block := next(blocks, None)) is not None:
                    kept, first = ([block], end) if end <= start else ([*kept, block], first)
                    end += len(block)
                if start >= end:
                    raise cut_short(path)
                kept, first = [np.concatenate(kept)[start - first :]], start
                yield kept[0][: stop and stop - start], track.cctx.rate
            else:
                return
        spans = spans[number:]


@contextmanager
def _sound_track(path: Path) -> Iterator["AudioStream"]:
    import av

    try:
        # FFmpeg gets an open file and no protocol, so neither a name nor a playlist can make it open anything else.
        with path.open("rb") as file, av.open(file, "r", options={"protocol_whitelist": "none"}) as media:
            if not media.streams.audio or media.streams.audio[0].cctx is None:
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
