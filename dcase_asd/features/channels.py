"""From a file's channels to the one signal that features are made of."""

from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dcase_asd.data.audio import read_audio
from dcase_asd.data.dataset import Segment
from dcase_asd.errors import UserError
from dcase_asd.features.base import Array, Features
from dcase_asd.features.normalising import at_one_level, low_passed
from dcase_asd.features.spectra import hann

_FFT_SIZE, _HOP = 1024, 512
_PEAK = 0.9
_LEAST_REMAINDER = 1e-5  # of the near channel's power; less means that the far channel is a copy of it


def read_signal(segment: Segment, features: Features) -> Array:
    """Shaped (samples,)."""
    channels = read_audio(segment.file, segment.start, segment.stop, centred=features.normalise)
    signal = _one_channel(channels, features, segment.file)
    if not features.normalise:
        return signal
    # Mel filters end at the top of the band by themselves, which saves a long Fourier transform.
    return at_one_level(signal if features.mel_banks() else low_passed(signal))


def _one_channel(channels: Array, features: Features, path: Path) -> Array:
    if features.channel >= len(channels):
        raise UserError(f"{path} has {len(channels)} channel(s), but features.channel is {features.channel}.")
    near = channels[features.channel]
    if features.cancel_far is not True:
        return near
    remedy = "Use --set features.cancel_far=false."
    if len(channels) != 2:
        raise UserError(f"{path} has {len(channels)} channel(s), and cancelling the far one takes two. {remedy}")
    remainder = cancel_far(near, channels[1 - features.channel])
    if np.square(remainder).sum() < _LEAST_REMAINDER * np.square(near).sum():
        raise UserError(f"{path}: its channels are the same, so cancelling one with the other leaves silence. {remedy}")
    return remainder


def cancel_far(near: Array, far: Array) -> Array:
    """Subtract from `near`, frequency by frequency, its least-squares prediction from `far` (after Ozeki, 2026)."""
    from scipy import fft

    both = np.stack([near, far])
    scale = np.float32(_PEAK / (np.abs(both).max() or 1))
    padded = np.pad(both * scale, ((0, 0), (_HOP, _HOP + -len(near) % _HOP)), mode="reflect")
    window = hann(_FFT_SIZE, _FFT_SIZE)
    near_bins, far_bins = fft.rfft(sliding_window_view(padded, _FFT_SIZE, axis=1)[:, ::_HOP] * window)  # (frames, bins)
    transfer = (near_bins * far_bins.conj()).sum(axis=0) / (np.square(np.abs(far_bins)).sum(axis=0) + 1e-12)
    frames = fft.irfft(near_bins - transfer * far_bins) * window
    overlapped = (frames[:-1, _HOP:] + frames[1:, :_HOP]) / (window[_HOP:] ** 2 + window[:_HOP] ** 2)
    return overlapped.ravel()[: len(near)] / scale
