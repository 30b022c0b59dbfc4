"""Mel filter banks. librosa builds them; a saved model keeps them, as importing librosa takes over a second."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcase_asd.data.dataset import SAMPLE_RATE

_BANDS_PER_GROUP = 16


class MelBank(NamedTuple):
    """Triangles of unit area on Slaney's mel scale, from 0 Hz up."""

    bands: int
    fft_size: int
    top_hz: int

    @property
    def name(self) -> str:
        return "_".join(map(str, self))


class MelFilters:
    """A bank's weights in groups of bands. A group spans few bins, so multiplying by it skips most zeros."""

    def __init__(self, weights: NDArray[np.float32]) -> None:
        self.weights = weights  # (bins, bands)
        self._groups = []
        for first in range(0, weights.shape[1], _BANDS_PER_GROUP):
            bands = slice(first, first + _BANDS_PER_GROUP)
            used = np.flatnonzero(weights[:, bands].any(axis=1))
            bins = slice(used[0], used[-1] + 1) if len(used) else slice(0, 1)
            self._groups.append((bins, bands, np.ascontiguousarray(weights[bins, bands])))

    @property
    def fft_size(self) -> int:
        return 2 * (len(self.weights) - 1)

    def __call__(self, spectra: NDArray[np.float32]) -> NDArray[np.float32]:
        """From (frames, bins) to (frames, bands)."""
        power = np.empty((len(spectra), self.weights.shape[1]), np.float32)
        for bins, bands, weights in self._groups:
            np.matmul(spectra[:, bins], weights, out=power[:, bands])
        return power


@cache
def build_filters(bank: MelBank) -> MelFilters:
    import warnings

    from librosa.filters import mel

    with warnings.catch_warnings(action="ignore"):  # narrow bands may hold no bin, as in the reports' settings
        weights = mel(sr=SAMPLE_RATE, n_fft=bank.fft_size, n_mels=bank.bands, fmax=bank.top_hz, dtype=np.float64)
    return MelFilters(np.ascontiguousarray(weights.T, np.float32))


def mel_edges(bands: int, top_hz: int = SAMPLE_RATE // 2) -> NDArray[np.float64]:
    """In Hz, shaped (bands + 2,): band i rises from edge i, peaks at edge i + 1 and ends at edge i + 2."""
    from librosa.core.convert import mel_frequencies

    return mel_frequencies(bands + 2, fmax=top_hz)
