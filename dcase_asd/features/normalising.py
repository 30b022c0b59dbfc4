"""Removing what a recorder adds to a sound: its gain, and its way of ending the band."""

import numpy as np

from dcase_asd.data.dataset import SAMPLE_RATE
from dcase_asd.features.base import SAFE_HZ, Array

_LEVEL = 0.05  # root mean square
_FRAME = 512


def at_one_level(signal: Array) -> Array:
    """Scaled by the power below `SAFE_HZ`, as what lies above depends on the sample rate. Silence stays silence."""
    from scipy import fft

    frames = np.pad(signal, (0, -len(signal) % _FRAME)).reshape(-1, _FRAME)
    bins = fft.rfft(frames)[:, : _FRAME * SAFE_HZ // SAMPLE_RATE].view(np.float32)
    power = 2 * np.einsum("ij,ij->i", bins, bins).sum(dtype=np.float64) / _FRAME / len(signal)
    return signal * np.float32(_LEVEL / np.sqrt(power)) if power > 1e-30 else signal


def low_passed(signal: Array) -> Array:
    """Fades out over the last 200 Hz below `SAFE_HZ`."""
    from scipy import fft

    size = fft.next_fast_len(len(signal), real=True)
    gains = ((SAFE_HZ - fft.rfftfreq(size, 1 / SAMPLE_RATE)) / 200).clip(0, 1).astype(np.float32)
    return fft.irfft(fft.rfft(signal, size) * gains, size)[: len(signal)]
