"""How fast, and how strongly, the level of each band moves."""

from functools import lru_cache

import numpy as np

from dcase_asd.features.base import Array
from dcase_asd.features.spectra import quick_decibels


def modulation_spectrum(power: Array, frame_rate: float, centres: tuple[float, ...]) -> Array:
    """The power of each band's envelope in filters about an octave wide, as in the ear (Dau et al., 1997).

    From (frames, bands) to (bands, centres), in dB. `frame_rate` and `centres` are in Hz.
    """
    from scipy import fft

    power = power[1:-1] if len(power) > 3 else power  # the outer frames are half padding, which would look like a dip
    envelopes = np.sqrt(power.T, order="C")
    envelopes -= envelopes.mean(axis=1, keepdims=True)
    size = fft.next_fast_len(max(len(power), 2), real=True)
    parts = fft.rfft(envelopes, size).view(np.float32)  # real and imaginary, in turn
    return quick_decibels(np.square(parts, out=parts) @ _filters(size, frame_rate, centres) / (size * len(power)))


@lru_cache(16)
def _filters(size: int, frame_rate: float, centres: tuple[float, ...]) -> Array:
    """The power gains of second-order band passes with a quality of 1, shaped (2 x bins, centres)."""
    ratios = np.fft.rfftfreq(size, 1 / frame_rate)[:, None] / centres
    return np.repeat(ratios**2 / (ratios**2 + (ratios**2 - 1) ** 2), 2, axis=0).astype(np.float32)
