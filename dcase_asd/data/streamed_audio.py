"""What phones and recorders write, decoded from its start by FFmpeg. Of a video, the first sound track is read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import chain, groupby
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, BinaryIO, cast

import numpy as np

from dcase_asd.data.dataset import AudioFormat
from dcase_asd.data.samples import (
    Block,
    Samples,
    Sound,
    cut_short,
    require_finite_samples,
    require_within_limit,
    unreadable,
)

if TYPE_CHECKING:
    from av import AudioFrame, AudioStream
    from av.container import InputContainer

SUFFIXES = (
    *(".flac", ".mp3", ".m4a", ".mp4", ".aac", ".ogg", ".oga", ".opus"),
    *(".caf", ".wma", ".amr", ".3gp", ".webm", ".mov"),
)

_WAV_SUFFIXES = (".wav", ".wave", ".bwf", ".rf64")
_SAMPLES_PER_BLOCK = 2**16
_STAMP_SECONDS = 0.03  # time stamps are rounded, and jitter, by less than this
_LARGEST_FRAME = 4096  # bytes, of MP3 or AAC. A larger packet also holds a tag, or damage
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


def blocks(path: Path, stream: BinaryIO | None = None, *, endless: bool = True) -> Iterator[Block]:
    """All that can be decoded, at its true times.

    :param stream: read in place of the file, and handed on as it comes.
    :param endless: for WAV, whether to read past the length in the header.
    """
    import av

    with _sound_track(path, stream, endless=endless) as track:
        require_within_limit(stated := _stated_seconds(track), path)
        block = None
        for (start, *_), run in groupby(_timed_frames(track), lambda timed: timed[0]):
            to_floats, done = av.AudioResampler("flt", frame_size=None if stream else _SAMPLES_PER_BLOCK), 0
            for frame in chain((frame for _, frame in run), [None]):
                for floats in to_floats.resample(frame):
                    samples = np.asarray(floats.to_ndarray(), np.float32).reshape(floats.samples, -1)
                    require_finite_samples(samples, path)
                    yield (block := Block(start + done / floats.rate, samples, floats.rate))
                    done += len(samples)
        if block and block.end < stated - _CODEC_SECONDS:
            yield Block(stated, block.samples[:0], block.rate)


def _timed_frames(track: "AudioStream") -> Iterator[tuple[tuple[float, object], "AudioFrame"]]:
    """Each frame with the start and the format of the unbroken run that it belongs to."""
    import av

    start = end = 0.0
    shift: float | None = None  # from the time stamps to the recording's own time
    form, is_broken = None, False
    counts_frames = track.container.format.name in ("mp3", "aac")  # so its time stamps know nothing of a loss
    for packet in cast("InputContainer", track.container).demux(track):
        try:
            frames = packet.decode()
        except av.FFmpegError:
            frames, is_broken = [], True
        for frame in frames:
            stamp = end - (shift or 0) if frame.time is None else frame.time
            shift = end - stamp if shift is None else shift
            own = (frame.rate, frame.layout.name, frame.format.name)
            if is_broken or own != form or stamp + shift > end + _STAMP_SECONDS:
                start = end = max(stamp + shift, end + (_STAMP_SECONDS if is_broken and form else 0))
            shift, form, is_broken = (shift if stamp + shift > end - _STAMP_SECONDS else end - stamp), own, False
            end += frame.samples / frame.rate
            yield (start, form), frame
        is_damage = counts_frames and packet.size > _LARGEST_FRAME and b"ID3" not in bytes(packet)[:_LARGEST_FRAME]
        if is_damage and shift is not None and (bits := track.cctx.bit_rate):
            shift, is_broken = shift + 8 * packet.size / bits, True


@contextmanager
def _sound_track(path: Path, stream: BinaryIO | None = None, *, endless: bool = True) -> Iterator["AudioStream"]:
    import av

    # FFmpeg gets an open file and no protocol, so neither a name nor a playlist can make it open anything else.
    options = {
        "protocol_whitelist": "none",
        "ignore_length": str(int(endless)),
        "max_size": str(2 ** (14 if stream else 20)),
    }
    try:
        with (
            nullcontext(stream) if stream else path.open("rb") as file,
            av.open(_source(file, path), "r", options=options) as media,
        ):
            if not media.streams.audio or media.streams.audio[0].cctx is None:
                raise unreadable(path, "it has no sound track")
            yield media.streams.audio[0]
    except (av.FFmpegError, OSError, ValueError) as error:
        raise unreadable(path, getattr(error, "strerror", None) or str(error)) from error


def _source(file: BinaryIO, path: Path) -> BinaryIO:
    """If it could seek in a WAV file that outgrew its header, FFmpeg would search all the sound for further chunks."""
    return cast("BinaryIO", SimpleNamespace(read=file.read)) if path.suffix.lower() in _WAV_SUFFIXES else file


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
