"""From a file's channels to the signal that features are made of."""

from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dcase_asd.data.audio import MissingChannelError, read_audio
from dcase_asd.data.dataset import SAMPLE_RATE, Segment
from dcase_asd.features.base import SAFE_HZ, Array, Features
from dcase_asd.features.spectra import hann
from dcase_asd.support.errors import UserError

_FFT_SIZE, _HOP = 1024, 512
_PEAK = 0.9
_REMEDY = "Use --set features.cancel_far=false."
_LEAST_REMAINDER = 1e-5  # of the near channel's power; less means that the far channel is a copy of it
_LEVEL = 0.05  # root mean square
_FRAME = 512


def read_signal(segment: Segment, features: Features) -> Array:
    """Of the first channel, for pictures; shaped (samples,)."""
    return np.atleast_2d(to_signal(read_channels(segment, features), features, segment.file))[0]


def read_channels(segment: Segment, features: Features) -> Array:
    """The chosen channels, and the far one if it is to be cancelled; shaped (channels, samples)."""
    channel, cancels = features.channel_number, features.cancel_far is True
    if cancels and channel > 1:
        raise UserError(f"Cancelling the far channel takes channels 0 and 1, but features.channel is {channel}.")
    try:
        wanted = (channel, 1 - channel) if cancels else features.channel_numbers
        return read_audio(segment, wanted, rate=features.heard.rate, smooth_ends=features.smooth_ends)
    except MissingChannelError as error:
        cause = f"but features.channel is {channel}."
        if features.has_channels:
            cause = f"but features.channels is {list(features.channel_numbers)}."
        elif channel < error.count:
            cause = f"and cancelling the far one takes two. {_REMEDY}"
        raise UserError(f"{segment.file} has {error.count} channel(s), {cause}") from None


def to_signal(channels: Array, features: Features, path: Path) -> Array:
    """What the extractor gets."""
    if features.normalise or (features.ignores_recorder and len(channels) > 1):
        channels = channels - channels.mean(axis=1, keepdims=True)
    signal = channels if features.has_channels else _near_without_far(channels, path)
    if not features.normalise:
        return signal
    # Mel filters end at the top of the band by themselves, which saves a long Fourier transform.
    return at_one_level(signal if features.mel_banks() or features.heard.low_hz else low_passed(signal))


def _near_without_far(channels: Array, path: Path) -> Array:
    near, *far = channels
    if not far:
        return near
    remainder = cancel_far(near, far[0])
    if np.square(remainder).sum() < _LEAST_REMAINDER * np.square(near).sum():
        raise UserError(
            f"{path}: its channels are the same, so cancelling one with the other leaves silence. {_REMEDY}"
        )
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


def at_one_level(signal: Array) -> Array:
    """Scaled by the power below `SAFE_HZ`, as what lies above depends on the sample rate. Silence stays silence.

    Several channels all get the first one's gain.
    """
    from scipy import fft

    first = np.atleast_2d(signal)[0]
    frames = np.pad(first, (0, -len(first) % _FRAME)).reshape(-1, _FRAME)
    bins = fft.rfft(frames)[:, : _FRAME * SAFE_HZ // SAMPLE_RATE].view(np.float32)
    power = 2 * np.einsum("ij,ij->i", bins, bins).sum(dtype=np.float64) / _FRAME / len(first)
    return signal * np.float32(_LEVEL / np.sqrt(power)) if power > 1e-30 else signal


def low_passed(signal: Array) -> Array:
    """Fades out over the last 200 Hz below `SAFE_HZ`."""
    from scipy import fft

    size = fft.next_fast_len(signal.shape[-1], real=True)
    gains = ((SAFE_HZ - fft.rfftfreq(size, 1 / SAMPLE_RATE)) / 200).clip(0, 1).astype(np.float32)
    return fft.irfft(fft.rfft(signal, size) * gains, size)[..., : signal.shape[-1]]
