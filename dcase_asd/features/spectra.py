"""Short-time spectra and mel filters. They equal librosa's, without its seconds of importing and compiling."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from dcase_asd.data.dataset import SAMPLE_RATE
from dcase_asd.features.base import Array

_VALUES_PER_BLOCK = 2**19  # frames are transformed in blocks, which bounds the memory for a long clip
_BANDS_PER_FILTER_GROUP = 16

# Slaney's mel scale is linear up to 1 kHz, which is mel 15, and logarithmic above.
_KNEE_HZ, _KNEE_MEL, _LOG_STEP = 1000.0, 15.0, np.log(6.4) / 27


@cache
def hann(length: int, fft_size: int) -> Array:
    """A periodic Hann window in the middle of `fft_size` zeros."""
    left = (fft_size - length) // 2
    return np.pad(np.hanning(length + 1)[:-1], (left, fft_size - length - left)).astype(np.float32)


def mel_edges(bands: int) -> NDArray[np.float64]:
    """In Hz, shaped (bands + 2,): band i rises from edge i, peaks at edge i + 1 and ends at edge i + 2."""
    mels = np.linspace(0, _KNEE_MEL + np.log(SAMPLE_RATE / 2 / _KNEE_HZ) / _LOG_STEP, bands + 2)
    return np.where(mels < _KNEE_MEL, mels * _KNEE_HZ / _KNEE_MEL, _KNEE_HZ * np.exp(_LOG_STEP * (mels - _KNEE_MEL)))


@cache
def _filter_groups(bands: int, fft_size: int) -> list[tuple[slice, slice, Array]]:
    """Triangles of unit area, in groups of (bins, bands, weights). A group spans few bins, which skips most zeros."""
    edges = mel_edges(bands)
    low, peak, high = edges[:-2], edges[1:-1], edges[2:]
    bins = np.fft.rfftfreq(fft_size, 1 / SAMPLE_RATE)[:, None]
    weights = np.minimum((bins - low) / (peak - low), (high - bins) / (high - peak)).clip(0) * 2 / (high - low)
    groups = []
    for first in range(0, bands, _BANDS_PER_FILTER_GROUP):
        columns = slice(first, first + _BANDS_PER_FILTER_GROUP)
        used = np.flatnonzero(weights[:, columns].any(axis=1))
        rows = slice(used[0], used[-1] + 1) if len(used) else slice(0, 1)
        groups.append((rows, columns, weights[rows, columns].astype(np.float32)))
    return groups


def power_spectra(samples: Array, *, fft_size: int, hop: int, window: int | None = None) -> Iterator[Array]:
    """Blocks of (frames, bins), from frames that lie wholly within the samples."""
    from scipy import fft

    frames = sliding_window_view(samples, fft_size)[::hop]
    step = max(1, _VALUES_PER_BLOCK // fft_size)
    for first in range(0, len(frames), step):
        parts = fft.rfft(frames[first : first + step] * hann(window or fft_size, fft_size)).view(np.float32)
        np.square(parts, out=parts)
        yield parts[:, ::2] + parts[:, 1::2]


def mel_power(samples: Array, *, fft_size: int, hop: int, bands: int, window: int | None = None) -> Array:
    """The power mel spectrogram from 0 to 8 kHz with centred, zero-padded frames, shaped (frames, bands)."""
    power = np.empty((len(samples) // hop + 1, bands), np.float32)
    done = 0
    for spectra in power_spectra(np.pad(samples, fft_size // 2), fft_size=fft_size, hop=hop, window=window):
        for rows, columns, weights in _filter_groups(bands, fft_size):
            np.matmul(spectra[:, rows], weights, out=power[done : done + len(spectra), columns])
        done += len(spectra)
    return power


def decibels(power: Array, offset: float = 0.0) -> Array:
    """10 log10(power + offset), and never below the level of float64's epsilon, as in the official baseline."""
    if offset > 1e-6:  # float32 would round away power that is small beside the offset
        return np.float32(10 / np.log(10)) * np.log1p(power / np.float32(offset)) + np.float32(10 * np.log10(offset))
    return 10 * np.log10(np.maximum(power + np.float32(offset), np.float32(np.finfo(np.float64).eps)))
