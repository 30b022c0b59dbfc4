"""A short summary of a clip's sound, the same for every recipe. It plays no part in a score.

It shows whether a clip can be judged, which domain it is of, and which other clips hold the same sound.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from dcase_asd.data.dataset import SAMPLE_RATE, EmbeddingShape
from dcase_asd.features.base import SAFE_HZ, Array, Band, Extractor, Features
from dcase_asd.features.spectra import power_spectra, quick_decibels

FFT_SIZE = 1024
_BIN_EDGES = np.r_[2:34, 34:98:2, 98:448:7, 448:513:16]  # narrow bands for low tones, and wider ones above
BAND_EDGES = _BIN_EDGES * SAMPLE_RATE / FFT_SIZE  # Hz, in sound that is read at 16 kHz
SAFE_BANDS = int(np.searchsorted(BAND_EDGES, SAFE_HZ))  # the bands that no resampling changes

_MOST_VALUES = 512  # of an embedding; they are taken at an odd step, which reaches all its columns
_LANDMARK_BLOCK, _LANDMARK_REACH = 250, 8  # a landmark is the highest sample within 8 blocks on both sides
_SIGN_LAGS = 11 + 73 * np.arange(12)  # a lossy codec would flip one of many more


class Frames(NamedTuple):
    """A clip's spectra in frames that do not overlap. The profile and the sound views share this transform."""

    signal: Array  # without its offset
    rate: int
    offset: float
    gaps: float  # the share of frames that are digital silence. These two leave them out:
    power: Array  # (frames, bins)
    levels: Array  # (frames, bands), in dB

    @classmethod
    def of(cls, samples: Array, rate: int) -> "Frames":
        offset = float(samples.mean())
        signal = samples - np.float32(offset)
        whole = signal if len(signal) >= FFT_SIZE else np.resize(signal, FFT_SIZE)
        power = np.concatenate([*power_spectra(whole, fft_size=FFT_SIZE, hop=FFT_SIZE)])
        frames = whole[: len(power) * FFT_SIZE].reshape(len(power), -1)
        is_gap = frames[:, 0] == frames[:, -1]  # which spares most frames the full check
        is_gap[is_gap] = np.ptp(frames[is_gap], axis=1) == 0
        power = power[~is_gap] if 0 < is_gap.sum() < len(is_gap) else power
        bands = np.add.reduceat(power[:, :-1], _BIN_EDGES[:-1], axis=1) / np.diff(_BIN_EDGES).astype(np.float32)
        return cls(signal, rate, offset, float(is_gap.mean()), power, quick_decibels(bands))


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

    rate: int = SAMPLE_RATE

    def extractor(self, device: str) -> Extractor:
        return lambda samples: profile_column(Frames.of(samples, self.rate))

    @property
    def heard(self) -> Band:
        return Band(self.rate)

    @property
    def smooth_ends(self) -> bool:
        return True

    def summary(self) -> str:
        return f"{self.kind} of channel {self.channel}"


def profile_features(features: Features) -> ProfileFeatures:
    """Of the channel that these features are made from, at their rate."""
    return ProfileFeatures(kind="sound profile", channel=features.channel_number, rate=features.heard.rate)


def profile_column(frames: Frames) -> Array:
    power = max(float(np.square(frames.signal).mean()), 1e-30)
    times, signs = _landmarks(frames.signal)
    facts = [len(frames.signal) / frames.rate, 10 * np.log10(power), abs(frames.offset) / np.sqrt(power), frames.gaps]
    column = [facts, frames.levels.mean(axis=0), np.diff(times, prepend=0), signs]
    return np.concatenate(column)[:, None].astype(np.float32)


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
