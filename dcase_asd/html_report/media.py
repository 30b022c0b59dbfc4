"""A clip's picture and sound, small enough to live inside the page."""

import base64
import io
from pathlib import Path
from typing import NamedTuple

import matplotlib.image
import numpy as np
import soundfile

from dcase_asd.data.audio import read_audio
from dcase_asd.data.dataset import SAMPLE_RATE, Segment
from dcase_asd.features.log_mel import LogMel

MAX_SECONDS = 16  # the longest clips of any edition
_FRAMES = 400
_WIDEST_DECIBEL_RANGE = 80
_PEAK = 0.7


class Media(NamedTuple):
    picture: str  # both are data: URLs
    sound: str
    seconds: float
    is_cut: bool


def clip_media(path: Path) -> Media:
    """Of the first channel. The sound is brought to one loudness, as many recordings are too quiet to hear."""
    whole = read_audio(Segment(path))[0]
    samples = whole[: MAX_SECONDS * SAMPLE_RATE]
    samples = samples * np.float32(_PEAK / (np.abs(samples).max() or 1))
    levels = LogMel(hop=max(64, len(samples) // _FRAMES)).spectrogram(samples).T  # (bands, frames)
    top = float(levels.max())
    bottom = max(top - _WIDEST_DECIBEL_RANGE, float(np.quantile(levels, 0.01)))
    picture, sound = io.BytesIO(), io.BytesIO()
    matplotlib.image.imsave(picture, levels, bottom, top, "magma", "jpeg", "lower", pil_kwargs={"quality": 85})
    soundfile.write(sound, samples, SAMPLE_RATE, format="MP3")
    seconds = len(samples) / SAMPLE_RATE
    return Media(_url("image/jpeg", picture), _url("audio/mpeg", sound), seconds, len(samples) < len(whole))


def _url(media_type: str, content: io.BytesIO) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content.getvalue()).decode()}"
