"""The views of a clip that models of releases 0.1 and 0.2 were trained on. Recipes now use `sound_views`."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from dcase_asd.data.dataset import SAMPLE_RATE
from dcase_asd.features.base import Array, Extractor, Features, for_each_channel
from dcase_asd.features.log_mel import rank_pool
from dcase_asd.features.mel import MelBank, mel_edges
from dcase_asd.features.sound_views import RANGES
from dcase_asd.features.spectra import mel_power, modulation_spectrum, power_spectra, quick_decibels

VIEWS = ("steady spectrum", "peaks", "clicks", "rhythm")
_MODULATION_VIEWS = ("modulation", "slow modulation")

_STEADY_FFT = 2048
_PEAK_BANDS, _PEAK_HOP, _PEAK_DECAY = 128, 512, 0.45
_CLICK_BANDS, _CLICK_HOP, _CLICK_SHARE = 48, 64, 0.01
_RHYTHM_EDGES = np.geomspace(1, SAMPLE_RATE / _CLICK_HOP / 2, 17)  # Hz
_FEWEST_RHYTHM_FRAMES = 1024  # short clips are padded, so that each rate's interval holds a bin
_FAST_RATES, _SLOW_RATES = tuple(np.geomspace(2, 100, 8)), (2.0, 4.0, 8.0)  # Hz


class SpectralViews(Features):
    """Shaped (views x 8 ranges, size), in dB. Views with fewer values a range are filled up with zeros."""

    pooled: ClassVar[bool] = True
    unkeyed_values: ClassVar[dict[str, Any]] = {"normalise": False}

    kind: str = "spectral-views"
    normalise: bool = True
    modulation: bool = False  # two more views: the modulation spectra of broad bands, and of narrow ones

    @property
    def views(self) -> tuple[str, ...]:
        return VIEWS + _MODULATION_VIEWS if self.modulation else VIEWS

    def mel_banks(self) -> tuple[MelBank, ...]:
        return MelBank(_PEAK_BANDS, 1024, self.top_hz), MelBank(_CLICK_BANDS, 4 * _CLICK_HOP, self.top_hz)

    def extractor(self, device: str) -> Extractor:
        peak_filters, click_filters = map(self.filters, self.mel_banks())
        steady_bins = _STEADY_FFT * self.top_hz // SAMPLE_RATE

        def views(samples: Array) -> Array:
            brief = mel_power(samples, click_filters, hop=_CLICK_HOP)
            narrow = mel_power(samples, peak_filters, hop=_PEAK_HOP)
            found = [_steady(samples)[:steady_bins], _peaks(narrow), _clicks(brief), _rhythm(brief)]
            if self.modulation:
                found.append(modulation_spectrum(_inner(brief), SAMPLE_RATE / _CLICK_HOP, _FAST_RATES))
                found.append(modulation_spectrum(_inner(narrow), SAMPLE_RATE / _PEAK_HOP, _SLOW_RATES))
            return _in_ranges(found)

        return for_each_channel(views)

    def range_edges(self) -> NDArray[np.float64]:
        """In Hz, shaped (views, ranges + 1)."""
        peaks, clicks = (
            mel_edges(bands, self.top_hz)[np.r_[0 : bands : bands // RANGES, bands + 1]]
            for bands in (_PEAK_BANDS, _CLICK_BANDS)
        )
        return np.stack([np.linspace(0, self.top_hz, RANGES + 1), peaks, clicks, clicks, clicks, peaks])[
            : len(self.views)
        ]

    def describe(self) -> str:
        return "mean, peak, transient and modulation spectra"


def _in_ranges(views: list[Array]) -> Array:
    embedding = np.zeros((len(views), RANGES, max(view.size for view in views) // RANGES), np.float32)
    for rows, view in zip(embedding, views, strict=True):
        rows[:, : view.size // RANGES] = view.reshape(RANGES, -1)
    return embedding.reshape(len(views) * RANGES, -1)


def _steady(samples: Array) -> Array:
    """Tones and hiss. Linear bins keep the tones that mel bands would smear; a mean in dB discounts passing noises."""
    long_enough = np.resize(samples, _STEADY_FFT) if len(samples) < _STEADY_FFT else samples
    spectra = [
        quick_decibels(block) for block in power_spectra(long_enough, fft_size=_STEADY_FFT, hop=_STEADY_FFT // 2)
    ]
    return np.concatenate(spectra).mean(axis=0)[1:]


def _peaks(power: Array) -> Array:
    """Each band's loudest moments, whenever they come: knocks and squeaks."""
    return rank_pool(quick_decibels(power), (_PEAK_DECAY,))


def _clicks(power: Array) -> Array:
    """The spectrum of the instants that are loudest in the upper two thirds of the bands."""
    levels = quick_decibels(power)
    count = int(np.ceil(_CLICK_SHARE * len(levels)))
    return levels[levels[:, _CLICK_BANDS // 3 :].mean(axis=1).argsort()[-count:]].mean(axis=0)


def _rhythm(power: Array) -> Array:
    """The envelope spectrum of each range, which no microphone's gain changes: rattles and uneven strokes."""
    from scipy import fft

    in_range = np.repeat(np.eye(RANGES, dtype=np.float32), _CLICK_BANDS // RANGES, axis=1)
    envelopes = np.sqrt(in_range @ power.T + 1e-20)  # (ranges, frames)
    window = np.hanning(len(power)).astype(np.float32)
    size = fft.next_fast_len(max(len(power), _FEWEST_RHYTHM_FRAMES), real=True)
    spectra = np.abs(fft.rfft((envelopes / envelopes.mean(axis=1, keepdims=True) - 1) * window, size)) ** 2
    firsts = np.searchsorted(fft.rfftfreq(size, _CLICK_HOP / SAMPLE_RATE), _RHYTHM_EDGES)
    means = np.add.reduceat(spectra[:, : firsts[-1]], firsts[:-1], axis=1) / np.diff(firsts)
    return quick_decibels(means / np.square(window).sum())


def _inner(power: Array) -> Array:
    """The outer frames are half padding, which would look like a dip."""
    return power[1:-1] if len(power) > 3 else power
