"""Short-time spectra. They equal those of librosa's feature functions, which take half a minute to compile."""

from collections.abc import Iterator
from functools import cache, lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dcase_asd.features.base import Array
from dcase_asd.features.mel import MelFilters

_VALUES_PER_BLOCK = 2**19  # frames are transformed in blocks, which bounds the memory for a long clip


@cache
def hann(length: int, fft_size: int) -> Array:
    """A periodic Hann window in the middle of `fft_size` zeros."""
    left = (fft_size - length) // 2
    return np.pad(np.hanning(length + 1)[:-1], (left, fft_size - length - left)).astype(np.float32)


def power_spectra(samples: Array, *, fft_size: int, hop: int, window: int | None = None) -> Iterator[Array]:
    """Blocks of (frames, bins), from frames that lie wholly within the samples."""
    from scipy import fft

    frames = sliding_window_view(samples, fft_size)[::hop]
    step = max(1, _VALUES_PER_BLOCK // fft_size)
    for first in range(0, len(frames), step):
        parts = fft.rfft(frames[first : first + step] * hann(window or fft_size, fft_size)).view(np.float32)
        np.square(parts, out=parts)
        yield parts[:, ::2] + parts[:, 1::2]


def mel_power(samples: Array, filters: MelFilters, *, hop: int, window: int | None = None) -> Array:
    """The power mel spectrogram with centred, zero-padded frames, shaped (frames, bands)."""
    padded = np.pad(samples, filters.fft_size // 2)
    blocks = power_spectra(padded, fft_size=filters.fft_size, hop=hop, window=window)
    return np.concatenate([filters(spectra) for spectra in blocks])


def decibels(power: Array, offset: float = 0.0) -> Array:
    """10 log10(power + offset), and never below the level of float64's epsilon, as in the official baseline."""
    if offset > 1e-6:  # float32 would round away power that is small beside the offset
        return np.float32(10 / np.log(10)) * np.log1p(power / np.float32(offset)) + np.float32(10 * np.log10(offset))
    return 10 * np.log10(np.maximum(power + np.float32(offset), np.float32(np.finfo(np.float64).eps)))


def quick_decibels(power: Array) -> Array:
    """Equal to `decibels` but for the last bit, and several times faster where NumPy has no vector code for log10."""
    levels = np.maximum(power, np.float32(np.finfo(np.float64).eps))
    return np.multiply(np.log(levels, out=levels), np.float32(10 / np.log(10)), out=levels)


def modulation_spectrum(power: Array, frame_rate: float, centres: tuple[float, ...]) -> Array:
    """The power of each band's envelope in filters about an octave wide, as in the ear (Dau et al., 1997).

    From (frames, bands) to (bands, centres), in dB. `frame_rate` and `centres` are in Hz.
    """
    from scipy import fft

    envelopes = np.sqrt(power.T, order="C")
    envelopes -= envelopes.mean(axis=1, keepdims=True)
    size = fft.next_fast_len(max(len(power), 2), real=True)
    parts = fft.rfft(envelopes, size).view(np.float32)  # real and imaginary, in turn
    return quick_decibels(
        np.square(parts, out=parts) @ _modulation_filters(size, frame_rate, centres) / (size * len(power))
    )


@lru_cache(16)
def _modulation_filters(size: int, frame_rate: float, centres: tuple[float, ...]) -> Array:
    """The power gains of second-order band passes with a quality of 1, shaped (2 x bins, centres)."""
    ratios = np.fft.rfftfreq(size, 1 / frame_rate)[:, None] / centres
    return np.repeat(ratios**2 / (ratios**2 + (ratios**2 - 1) ** 2), 2, axis=0).astype(np.float32)
