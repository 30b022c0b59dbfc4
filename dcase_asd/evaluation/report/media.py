"""Clips' pictures and sound, small enough to live inside the page."""

import base64
import io
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dcase_asd.challenge.editions import Section
from dcase_asd.data.audio import read_audio
from dcase_asd.data.dataset import SAMPLE_RATE, Segment
from dcase_asd.data.samples import Samples
from dcase_asd.evaluation.report import spectrograms
from dcase_asd.evaluation.report.charts import Chart
from dcase_asd.support.errors import UserError
from dcase_asd.support.parallel import threaded_map
from dcase_asd.support.progress import Progress

MAX_SECONDS = 16  # the longest clips of any edition
_PEAK = 0.7
_BITS_PER_SECOND = 32_000


class Sound(NamedTuple):
    """Where a clip's sound is. The limits count the file's own samples."""

    section: Section
    file: Path
    start: int
    stop: int | None


class Media(NamedTuple):
    picture: str  # both are data: URLs
    sound: str
    axes: Chart
    decibels: tuple[float, float]  # the levels of the darkest and the brightest colour


def media_of(sounds: Iterable[Sound], progress: Progress) -> dict[Sound, Media]:
    """Clips that cannot be read are left out, with a note."""
    wanted = list(dict.fromkeys(sounds))
    by_section: dict[Section, list[Sound]] = {}
    for sound in wanted:
        by_section.setdefault(sound.section, []).append(sound)
    media: dict[Sound, Media] = {}
    with progress.task("Drawing spectrograms", len(by_section)) as task:
        for done, own in enumerate(threaded_map(_comparable_media, by_section.values(), chunk=1), 1):
            media |= own
            task.update(done)
    if unreadable := [sound.file for sound in wanted if sound not in media]:
        progress.note(
            f"The report has no sound for {len(unreadable)} clips that cannot be read, such as {unreadable[0]}. "
            "If the data has moved, run dcase-asd prepare with its new place."
        )
    return media


def _comparable_media(sounds: Sequence[Sound]) -> dict[Sound, Media]:
    """Of the first channel. The clips share one gain and one colour scale, so that a louder one stays louder."""
    clips, is_cut = {}, {}
    for sound in sounds:
        with suppress(UserError):
            whole = read_audio(Segment(sound.file, "", sound.start, sound.stop), smooth_ends=True)[0]
            whole -= whole.mean()
            clips[sound] = whole[: MAX_SECONDS * SAMPLE_RATE].copy()  # a view would keep a long file in memory
            is_cut[sound] = len(clips[sound]) < len(whole)
    if not clips:
        return {}
    gain = np.float32(_PEAK / (max(np.abs(samples).max() for samples in clips.values()) or 1))
    levels = {sound: spectrograms.levels(samples) for sound, samples in clips.items()}
    decibels = spectrograms.shared_range(list(levels.values()))
    return {
        sound: Media(
            _url("image/jpeg", spectrograms.jpeg(levels[sound], *decibels)),
            _url("audio/mpeg", _mp3(samples * gain)),
            spectrograms.axes(len(samples) / SAMPLE_RATE, is_cut[sound]),
            decibels,
        )
        for sound, samples in clips.items()
    }


def _mp3(samples: Samples) -> bytes:
    """FFmpeg can ask the encoder for its quick mode, which is five times as fast as libsndfile's."""
    import av

    content = io.BytesIO()
    frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
    frame.sample_rate = SAMPLE_RATE
    with av.open(content, "w", format="mp3") as container:
        stream = container.add_stream("mp3", SAMPLE_RATE, {"compression_level": "7"}, layout="mono")
        stream.cctx.bit_rate = _BITS_PER_SECOND
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return content.getvalue()


def _url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
