"""Five views of a clip, each made for one way in which a fault sounds. They take two Fourier transforms."""

from typing import ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from dcase_asd.data.dataset import SAMPLE_RATE
from dcase_asd.features.base import SAFE_HZ, Array, Band, Extractor, Features, for_each_channel
from dcase_asd.features.mel import MelBank, mel_edges
from dcase_asd.features.profile import BAND_EDGES, FFT_SIZE, Frames
from dcase_asd.features.spectra import modulation_spectrum, power_spectra, quick_decibels

RANGES = 8  # of frequency in each view
HIGHEST_RATE = 96_000
# White noise at -90 dB. Above 7 kHz many recordings hold nothing but their last bit, which is no sound of the machine.
UPPER_FLOOR = np.float32(1e-9 * 3 / 8 * FFT_SIZE)

_LOWEST_RATE_WITH_AN_UPPER_BAND = 20_000
_UPPER_TOP = 0.4177  # of the rate: 20 kHz at 48 kHz, so that a recording at 44.1 kHz holds all of that band
_BRIEF = MelBank(48, 256, SAFE_HZ)
_BRIEF_HOP = 128
_SPREAD_BANDS = 112
_RATES = tuple(np.geomspace(2, 50, 8))  # Hz, of the modulation
_STEADY_FRAMES = 16  # about a second
_RIM_DECIBELS = 6


class SoundViews(Features):
    """Shaped (5 views x 8 ranges + 1, size), in dB. Rows with fewer values are filled up with zeros.

    The last row is the rim: how far tones above the band, where recorders and resamplers differ, stand out of it.
    """

    pooled: ClassVar[bool] = True
    views: ClassVar[tuple[str, ...]] = ("modulation", "peaks", "onsets", "unsteadiness", "steady spectrum")

    kind: str = "sound-views"
    # all: one's own recordings get a detector for each band that they hold. The bands meet at 7.25 kHz.
    band: Literal["all", "lower", "upper"] = "lower"
    rate: int = Field(SAMPLE_RATE, ge=1, le=HIGHEST_RATE)  # at which the sound is read; `band: all` sets it

    def parts(self, channels: int = 1, rate: int = SAMPLE_RATE) -> list[Self]:
        if self.band != "all":
            return super().parts(channels, rate)
        bands = [{"band": "lower", "rate": min(rate, SAMPLE_RATE)}]
        if rate >= _LOWEST_RATE_WITH_AN_UPPER_BAND:
            bands.append({"band": "upper", "rate": min(rate, HIGHEST_RATE)})
        return [part.model_copy(update=band) for part in super().parts(channels, rate) for band in bands]

    @property
    def heard(self) -> Band:
        if self.band == "upper":
            return Band(self.rate, min(SAFE_HZ, int(self.rate * _UPPER_TOP * 0.9)), int(self.rate * _UPPER_TOP))
        return Band(self.rate, 0, SAFE_HZ * self.rate // SAMPLE_RATE)

    @property
    def ignores_recorder(self) -> bool:
        return True

    def mel_banks(self) -> tuple[MelBank, ...]:
        return () if self.band == "upper" else (_BRIEF,)

    def extractor(self, device: str) -> Extractor:
        return for_each_channel(lambda samples: self.of_frames(Frames.of(samples, self.rate)))

    def of_frames(self, frames: Frames) -> Array:
        """From frames that the profile has made already."""
        first, stop = self._bins()
        if self.band == "upper":
            power = np.maximum(frames.power[:, first:], UPPER_FLOOR)
            edges = np.linspace(0, stop - first, _BRIEF.bands + 1).astype(int)
            bands = np.add.reduceat(power[:, : stop - first], edges[:-1], axis=1)
            views = _in_time(bands, self.rate / FFT_SIZE, float(UPPER_FLOOR))
            levels = quick_decibels(bands)
        else:
            power, levels, filters = frames.power[:, first:], frames.levels[:, :_SPREAD_BANDS], self.filters(_BRIEF)
            signal = frames.signal if len(frames.signal) >= FFT_SIZE else np.resize(frames.signal, FFT_SIZE)
            bands = np.concatenate([*map(filters, power_spectra(signal, fft_size=_BRIEF.fft_size, hop=_BRIEF_HOP))])
            views = _in_time(bands, self.rate / _BRIEF_HOP, 0.0)
        steady, above = np.split(quick_decibels(power).mean(axis=0), [stop - first])
        return _in_rows([*views, _unsteadiness(levels), steady], _rim(steady, above))

    def range_edges(self) -> NDArray[np.float64]:
        """In Hz, shaped (views, ranges + 1)."""
        linear = np.linspace(*self._bins(), RANGES + 1) * self.rate / FFT_SIZE
        if self.band == "upper":
            return np.tile(linear, (len(self.views), 1))
        mel = mel_edges(_BRIEF.bands, SAFE_HZ)[np.r_[0 : _BRIEF.bands : _BRIEF.bands // RANGES, -1]]
        spread = BAND_EDGES[: _SPREAD_BANDS + 1 : _SPREAD_BANDS // RANGES]
        return np.vstack([np.stack([mel, mel, mel, spread]) * self.rate / SAMPLE_RATE, linear])

    def describe(self) -> str:
        return "mean, peak, onset and modulation spectra"

    def _bins(self) -> tuple[int, int]:
        """The band's first bin and one past its last. Each range gets equally many."""
        _, low, top = self.heard
        stop = round(top * FFT_SIZE / self.rate) + 1
        wanted = stop - max(1, low * FFT_SIZE // self.rate)
        return stop - max(_BRIEF.bands, -(-wanted // RANGES) * RANGES), stop


def _in_time(bands: Array, frame_rate: float, floor: float) -> list[Array]:
    """From (frames, bands) of power: rattles and uneven strokes, knocks and squeaks, and how sharply sounds begin."""
    modulation = modulation_spectrum(bands, frame_rate, _RATES)
    envelopes = np.sqrt(bands)
    rises = np.maximum(envelopes[2:] - envelopes[:-2], 0) if len(bands) > 2 else np.zeros_like(bands)
    rises /= (highest := np.maximum(rises.max(axis=0), 1e-15))  # the fourth power would leave the range of float32
    np.square(rises, out=rises)
    onsets = np.sqrt(np.einsum("ij,ij->j", rises, rises) / len(rises)) * highest**2
    views = [modulation, quick_decibels(bands.max(axis=0)), quick_decibels(onsets)]
    return [np.maximum(view, 10 * np.log10(floor)) for view in views] if floor else views


def _unsteadiness(levels: Array) -> Array:
    """Each band's spread in dB within short stretches, so that a noise which sets in or passes counts little."""
    length = min(_STEADY_FRAMES, len(levels))
    return levels[: len(levels) // length * length].reshape(-1, length, levels.shape[1]).std(axis=1).mean(axis=0)


def _rim(steady: Array, above: Array) -> Array:
    peaks = np.maximum.reduceat(above, np.arange(RANGES) * len(above) // RANGES)
    return np.maximum(peaks - steady[-len(steady) // RANGES :].max() - _RIM_DECIBELS, 0)


def _in_rows(views: list[Array], rim: Array) -> Array:
    rows = np.zeros((len(views) * RANGES + 1, max(view.size for view in views) // RANGES), np.float32)
    for number, view in enumerate(views):
        rows[number * RANGES : (number + 1) * RANGES, : view.size // RANGES] = view.reshape(RANGES, -1)
    rows[-1, : len(rim)] = rim
    return rows
