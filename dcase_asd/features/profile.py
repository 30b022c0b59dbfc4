"""A short summary of a clip's sound, the same for every recipe. It plays no part in a score.

It shows whether a clip can be judged, which domain it is of, and which other clips hold the same sound.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from dcase_asd.data.dataset import SAMPLE_RATE, EmbeddingShape
from dcase_asd.features.base import SAFE_HZ, Array, Extractor, Features
from dcase_asd.features.spectra import power_spectra, quick_decibels

_FFT_SIZE = 1024
_BIN_EDGES = np.r_[2:34, 34:98:2, 98:448:7, 448:513:16]  # narrow bands for low tones, and wider ones above
BAND_EDGES = _BIN_EDGES * SAMPLE_RATE / _FFT_SIZE  # Hz
SAFE_BANDS = int(np.searchsorted(BAND_EDGES, SAFE_HZ))  # the bands that no resampling changes

_MOST_VALUES = 512  # of an embedding; they are taken at an odd step, which reaches all its columns
_LANDMARK_BLOCK, _LANDMARK_REACH = 250, 8  # a landmark is the highest sample within 8 blocks on both sides
_SIGN_LAGS = 11 + 73 * np.arange(12)  # a lossy codec would flip one of many more


class SoundProfile(NamedTuple):
    seconds: float
    level: float  # in dB below full scale, without the offset
    offset: float  # the DC offset, as a multiple of the level
    gaps: float  # the share of the clip that is digital silence
    spectrum: Array  # (bands,): the mean over time in dB
    # Peaks of the waveform, and the signs of some samples after each. Any copy or cut of the sound has the same ones.
    landmark_times: NDArray[np.int64]
    landmark_signs: NDArray[np.int64]

    @property
    def outline(self) -> Array:
        """The spectrum without what depends on the recorder's gain and sample rate."""
        return self.spectrum[:SAFE_BANDS] - self.spectrum[:SAFE_BANDS].mean()

    @classmethod
    def from_matrix(cls, matrix: Array) -> "SoundProfile":
        values, landmarks_start = matrix[:, 0], 4 + len(BAND_EDGES) - 1
        intervals, signs = values[landmarks_start:].astype(np.int64).reshape(2, -1)
        seconds, level, offset, gaps = values[:4].tolist()
        return cls(seconds, level, offset, gaps, np.array(values[4:landmarks_start]), np.cumsum(intervals), signs)


class EmbeddingProfile(NamedTuple):
    """What can be told of a clip from its stored embedding alone."""

    outline: Array  # some of its values
    shape: EmbeddingShape

    @classmethod
    def of(cls, embedding: Array) -> "EmbeddingProfile":
        values = embedding.ravel()
        return cls(np.array(values[:: -(-len(values) // _MOST_VALUES) | 1]), EmbeddingShape(*embedding.shape))


Profile = SoundProfile | EmbeddingProfile


def sounds(profiles: Iterable[Profile]) -> list[SoundProfile]:
    """All of them, or none: one recipe reads either audio or stored embeddings."""
    return [profile for profile in profiles if isinstance(profile, SoundProfile)]


class ProfileFeatures(Features):
    """A `SoundProfile` as one column of numbers, to be extracted and cached as features are. No recipe names it."""

    def extractor(self, device: str) -> Extractor:
        return profile_column

    @property
    def smooth_ends(self) -> bool:
        return True

    def summary(self) -> str:
        return f"{self.kind} of channel {self.channel}"


def profile_features(features: Features) -> ProfileFeatures:
    """Of the channel that these features are made from."""
    return ProfileFeatures(kind="sound profile", channel=features.channel)


def profile_column(samples: Array) -> Array:
    mean = float(samples.mean())
    signal = samples - np.float32(mean)
    power = max(float(np.square(signal).mean()), 1e-30)
    spectra = power_spectra(signal, fft_size=_FFT_SIZE, hop=_FFT_SIZE)
    bands = np.concatenate([np.add.reduceat(block[:, :-1], _BIN_EDGES[:-1], axis=1) for block in spectra])
    frames = samples[: len(bands) * _FFT_SIZE].reshape(len(bands), -1)
    is_gap = frames.max(axis=1) == frames.min(axis=1)
    spectrum = quick_decibels(
        (bands if is_gap.all() else bands[~is_gap]) / np.diff(_BIN_EDGES).astype(np.float32)
    ).mean(axis=0)
    times, signs = _landmarks(signal)
    facts = [len(samples) / SAMPLE_RATE, 10 * np.log10(power), abs(mean) / np.sqrt(power), is_gap.mean()]
    return np.concatenate([facts, spectrum, np.diff(times, prepend=0), signs])[:, None].astype(np.float32)


def _landmarks(signal: Array) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    # The middle of the band: noise there differs from clip to clip, and neither resampling nor a codec removes it.
    pairs = signal[1:] + signal[:-1]
    middle = pairs[2:] - pairs[:-2]
    usable = (len(middle) - _SIGN_LAGS[-1] - 1) // _LANDMARK_BLOCK * _LANDMARK_BLOCK
    blocks = middle[:usable].reshape(-1, _LANDMARK_BLOCK)
    times = blocks.argmax(axis=1) + np.arange(0, usable, _LANDMARK_BLOCK)
    heights = middle[times]
    highest_nearby = sliding_window_view(np.pad(heights, _LANDMARK_REACH), 2 * _LANDMARK_REACH + 1).max(axis=1)
    times = times[(heights == highest_nearby) & (heights > 0)]
    return times, (middle[times[:, None] + _SIGN_LAGS] > 0) @ (1 << np.arange(len(_SIGN_LAGS)))
