"""Log-mel spectrograms, over time or pooled by rank."""

from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from dcase_asd.features.base import Array, Extractor, Features, for_each_channel
from dcase_asd.features.mel import MelBank
from dcase_asd.features.spectra import decibels, mel_power


class LogMel(Features):
    kind: str = "log-mel"
    fft_size: int = Field(1024, ge=16, le=2**16, multiple_of=2)
    window: int | None = Field(None, ge=2)  # in samples; the FFT's size if not given
    hop: int = Field(512, ge=16, le=2**16)
    bands: int = Field(128, ge=1, le=1024)
    offset: float = Field(0.0, ge=0)  # added to the power before the logarithm

    @model_validator(mode="after")
    def _window_fits(self) -> Self:
        if self.window and self.window > self.fft_size:
            raise ValueError("window cannot be longer than fft_size")
        return self

    def mel_banks(self) -> tuple[MelBank, ...]:
        return (MelBank(self.bands, self.fft_size, self.top_hz),)

    def spectrogram(self, samples: Array) -> Array:
        """In dB, shaped (frames, bands)."""
        filters = self.filters(*self.mel_banks())
        return decibels(mel_power(samples, filters, hop=self.hop, window=self.window), self.offset)

    def extractor(self, device: str) -> Extractor:
        return for_each_channel(self.spectrogram)

    def describe(self) -> str:
        return "log-mel energies"


class RankPooledLogMel(LogMel):
    """Each band's frames, loudest first, averaged with decaying weights (TWFR; Guan et al., 2023)."""

    pooled: ClassVar[bool] = True

    kind: str = "rank-pooled-log-mel"
    decays: tuple[float, ...] = Field((1.0,), min_length=1, max_length=16)  # 1 is the mean and 0 the maximum

    @model_validator(mode="after")
    def _decays_are_shares(self) -> Self:
        if not all(0 <= decay <= 1 for decay in self.decays):
            raise ValueError("decays must lie between 0 and 1")
        return self

    def extractor(self, device: str) -> Extractor:
        return for_each_channel(lambda samples: rank_pool(self.spectrogram(samples), self.decays))

    def describe(self) -> str:
        return "log-mel energies pooled by rank"


def rank_pool(spectrogram: Array, decays: tuple[float, ...]) -> Array:
    """From (frames, bands) to (decays, bands)."""
    weights = np.power.outer(decays, np.arange(len(spectrogram))[::-1])  # the last frame after sorting is the loudest
    return (weights @ np.sort(spectrogram.T).T / weights.sum(axis=1, keepdims=True)).astype(np.float32)
