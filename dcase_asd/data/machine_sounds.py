"""Made-up rotating, sliding and clicking machines in noise. A fault changes a machine's sound but not its level."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from dcase_asd.data.dataset import SAMPLE_RATE

Motion = Literal["rotating", "sliding", "clicking"]
Signal = NDArray[np.float32]

_HARMONICS = 24
_TABLE_SIZE = 4096
_LEVEL = 0.02  # root mean square, near that of the challenge's recordings
_TARGET_SPEED = 1.07


@dataclass(frozen=True)
class Machine:
    """One physical unit: a section of a machine type."""

    motion: Motion
    pitch: float  # Hz
    strokes_per_second: float
    resonances: tuple[float, ...]  # Hz
    harmonics: tuple[float, ...]  # amplitudes

    @classmethod
    def random(cls, motion: Motion, random: np.random.Generator) -> "Machine":
        return cls(
            motion=motion,
            pitch=random.uniform(70, 220),
            strokes_per_second=random.uniform(2.0, 3.5),
            resonances=tuple(np.array([500, 1500, 3800]) * 2 ** random.uniform(-0.6, 0.6, 3)),
            harmonics=tuple(random.uniform(0.1, 1, _HARMONICS) / np.arange(1, _HARMONICS + 1) ** 0.7),
        )

    def record(self, samples: int, channels: int, *, target: bool, faulty: bool, random: np.random.Generator) -> Signal:
        """One clip, shaped (samples, channels). A second channel is far from the machine and hears mostly noise."""
        time = np.arange(samples) / SAMPLE_RATE + random.uniform(0, 10)
        speed = (_TARGET_SPEED if target else 1) * random.normal(1, 0.008)
        severity = random.uniform(0.25, 1) if faulty else 0.0
        make = {"rotating": self._rotating, "sliding": self._sliding, "clicking": self._clicking}[self.motion]
        sound = _unit_level(make(time * speed, severity, random))
        slope = random.normal(0.35 if target else 0.5, 0.04)
        noise = _noise(np.power(1 + _frequencies(samples) / 100, -slope, dtype=np.float32), samples, random)
        noise *= _gain(random.normal(2 if target else 0, 1))
        near = sound + noise
        microphones = [near]
        if channels > 1:
            sensor = random.standard_normal(samples, dtype=np.float32)
            microphones.append(0.15 * np.roll(sound, 40) + np.roll(noise, -6) + 0.05 * sensor)
        return np.stack(microphones, axis=1) * np.float32(_LEVEL * _gain(random.normal(0, 0.7)) / near.std())

    def _rotating(self, time: NDArray[np.float64], severity: float, random: np.random.Generator) -> Signal:
        amplitudes = np.array(self.harmonics) * _gain(random.normal(0, 0.8, _HARMONICS))
        # A worn part shifts the balance of the harmonics, and knocks out of step with the shaft.
        amplitudes *= _gain(random.normal(0, 7 * severity, _HARMONICS))
        period = fft.irfft(np.r_[0, amplitudes * np.exp(2j * np.pi * random.random(_HARMONICS))], _TABLE_SIZE)
        hum = _unit_level(period)[(time * self.pitch * _TABLE_SIZE).astype(np.int64) % _TABLE_SIZE]
        sound = hum + 0.5 * _ringing(self.resonances, len(time), random)
        if severity:
            knocks = _decays(time, self.pitch / 7.3, 0.006) * _ringing([random.uniform(1000, 6000)], len(time), random)
            sound += 0.4 * severity * _unit_level(knocks)
        return sound

    def _sliding(self, time: NDArray[np.float64], severity: float, random: np.random.Generator) -> Signal:
        stroke = np.sin((np.pi * (time * self.strokes_per_second % 1)).astype(np.float32)) ** 2
        sound = _ringing(self._resonances(severity, random), len(time), random)
        if severity:  # a dry rail squeals at speed
            sound += 0.5 * severity * stroke**2 * _ringing([random.uniform(2000, 7000)], len(time), random)
        return (0.1 + stroke) * sound

    def _clicking(self, time: NDArray[np.float64], severity: float, random: np.random.Generator) -> Signal:
        clicks = _decays(time, self.strokes_per_second, 0.02)
        sound = (0.04 + clicks) * _ringing(self._resonances(severity, random), len(time), random)
        if severity:  # grit in the seat makes it bounce
            bounce = _decays(time - 0.05, self.strokes_per_second, 0.03)
            sound += 0.5 * severity * bounce * _ringing([random.uniform(1000, 7000)], len(time), random)
        return sound

    def _resonances(self, severity: float, random: np.random.Generator) -> list[float]:
        return [centre * random.normal(1, 0.01 + 0.08 * severity) for centre in self.resonances]


def _gain(decibels: float | NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(10 ** (decibels / 20))


def _unit_level(signal: Signal) -> Signal:
    return (signal / signal.std()).astype(np.float32)


def _frequencies(samples: int) -> Signal:
    return fft.rfftfreq(samples, 1 / SAMPLE_RATE).astype(np.float32)


def _noise(magnitudes: Signal, samples: int, random: np.random.Generator) -> Signal:
    spectrum = random.standard_normal(2 * len(magnitudes), dtype=np.float32).view(np.complex64)
    return _unit_level(fft.irfft(spectrum * magnitudes, samples))


def _ringing(centres: Sequence[float], samples: int, random: np.random.Generator) -> Signal:
    """Noise through resonances."""
    frequencies = _frequencies(samples)
    peaks = [1 / (1 + ((frequencies - float(centre)) / (0.06 * float(centre))) ** 2) for centre in centres]
    return _noise(np.sum(peaks, axis=0), samples, random)


def _decays(time: NDArray[np.float64], per_second: float, seconds: float) -> Signal:
    """An envelope that jumps to 1 at a steady rate and dies away."""
    return np.exp((time * per_second % 1).astype(np.float32) * np.float32(-1 / (per_second * seconds)))
