"""A clip's spectrogram as a small picture with axes. It uses NumPy alone, as librosa takes a second to import."""

import io
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from dcase_asd.challenge.metrics import Floats
from dcase_asd.data.dataset import SAMPLE_RATE
from dcase_asd.data.samples import Samples
from dcase_asd.evaluation.report.axes import Axis
from dcase_asd.evaluation.report.charts import Chart

COLOURS = ("#000004", "#3b0f70", "#8c2981", "#de4968", "#fe9f6d", "#fcfdbf")  # from quiet to loud, as in magma

_FRAMES = 280
_BANDS = 128
_FFT_SIZE = 1024
_WIDEST_DECIBEL_RANGE = 80
_MARKED_KILOHERTZ = (0, 0.5, 1, 2, 4, 8)


def levels(samples: Samples) -> Floats:
    """In dB below a full-scale tone, shaped (bands, frames). The bands are evenly spaced on the mel scale."""
    window = np.hanning(_FFT_SIZE).astype(np.float32)
    starts = np.linspace(0, len(samples), _FRAMES).astype(int)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, _FFT_SIZE // 2, "reflect"), _FFT_SIZE)[starts]
    power = np.abs(np.fft.rfft(frames * (2 * window / window.sum()))) ** 2  # (frames, bins)
    heights = _height(np.fft.rfftfreq(_FFT_SIZE, 1 / SAMPLE_RATE))
    first_bins = np.searchsorted(heights, np.arange(_BANDS) / _BANDS)
    # The loudest bin stands for its band, so that a narrow tone is not averaged away.
    return 10 * np.log10(np.maximum.reduceat(power, first_bins, axis=1).T + 1e-16, dtype=np.float64)


def shared_range(several: Sequence[Floats]) -> tuple[float, float]:
    """The lowest and the highest level to tell apart in these spectrograms."""
    top = float(np.max(several))
    floor = min(float(np.quantile(one[:, ::8], 0.01)) for one in several)
    return min(max(top - _WIDEST_DECIBEL_RANGE, floor), top - 1), top


def jpeg(decibels: Floats, bottom: float, top: float) -> bytes:
    anchors = np.array([list(bytes.fromhex(colour[1:])) for colour in COLOURS])
    shades = np.linspace(0, len(COLOURS) - 1, 256)
    palette = np.column_stack([np.interp(shades, range(len(COLOURS)), channel) for channel in anchors.T])
    shade = (255 * (decibels[::-1] - bottom) / (top - bottom)).clip(0, 255).astype(np.uint8)
    content = io.BytesIO()
    Image.fromarray(palette.astype(np.uint8)[shade]).save(content, "jpeg", quality=80)
    return content.getvalue()


def axes(seconds: float, is_cut: bool) -> Chart:
    time = Axis("seconds (the rest is cut off)" if is_cut else "seconds", 0, seconds, _FRAMES)
    ticks = [(round(_BANDS * float(_height(1000 * value)), 1), f"{value:g}") for value in _MARKED_KILOHERTZ]
    return Chart("", time, _BANDS, "kHz", ticks, [], left=38)


def _height(hertz: ArrayLike) -> Floats:
    """From 0 at the picture's lower edge to 1 at its upper edge."""
    return np.log1p(np.asarray(hertz) / 700) / np.log1p(SAMPLE_RATE / 2 / 700)
