"""Noise that is added to the audio, for features in which sounds do not simply add up."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dcase_asd.data.dataset import Segment
from dcase_asd.features.base import Array, Features
from dcase_asd.features.channels import read_channels
from dcase_asd.support.files import fingerprint


@dataclass(frozen=True)
class AddedNoise:
    """A segment always gets the same noise, whatever else is trained, so that its features can be stored."""

    features: Features
    clips: Sequence[Segment]  # of noise
    snr: tuple[float, float]  # in dB
    copy: int

    @property
    def key(self) -> str:
        return fingerprint([clip.key for clip in self.clips], self.snr, self.copy)

    def __call__(self, segment: Segment, channels: Array) -> Array:
        """Both are shaped (channels, samples)."""
        random = np.random.default_rng(int(fingerprint(segment.key, self.copy), 16))
        noise = read_channels(self.clips[int(random.integers(len(self.clips)))], self.features)
        noise = noise.take(np.arange(channels.shape[1]) + random.integers(noise.shape[1]), axis=1, mode="wrap")
        gain = channels.std() / max(noise.std(), 1e-12) * 10 ** (-random.uniform(min(self.snr), max(self.snr)) / 20)
        return channels + np.float32(gain) * noise
