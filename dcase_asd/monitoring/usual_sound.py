"""What a section's training clips sound like, and whether a detector can judge another clip."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dcase_asd.data.dataset import SAMPLE_RATE
from dcase_asd.data.windowing import Windowing
from dcase_asd.features.base import Band, Features
from dcase_asd.features.profile import BAND_EDGES, SAFE_BANDS, SoundProfile
from dcase_asd.features.sound_views import UPPER_FLOOR
from dcase_asd.support.yaml_files import Schema

NO_SIGNAL = "no signal"
DC_OFFSET = "it has a DC offset that the training clips lack, and this recipe hears it"

_SILENT_LEVEL = -90.0  # dB; about the last bit of a 16-bit file
_SILENT_BELOW_USUAL = 40.0  # dB
_LEAST_SHARE = 0.05  # of a clip's time that is gaps, or of its level that is an offset
_SHORTEST_SHARE = 0.75  # of the training clips' length
_MISSING_DECIBELS = 15.0
_NARROWEST_MISSING_HZ = 800
_TOP_BAND_TOLERANCE = 3.0  # dB
_EXAMPLES, _COMPARED_EXAMPLES = 24, 3

Spectra = NDArray[np.floating]


class Range(NamedTuple):
    low: float
    high: float

    @classmethod
    def of(cls, values: Spectra) -> "Range":
        return cls(float(values.min()), float(values.max()))

    def distance(self, value: float) -> float:
        return max(0.0, self.low - value, value - self.high)


class Level(NamedTuple):
    """How much louder a channel is than in the training clips that sound most like it. All in dB."""

    channel: int
    decibels: float
    beyond: float  # the range of the training clips
    doubt: float  # how far from the truth `decibels` may be, as the training clips' own vary

    def __str__(self) -> str:
        side = "above" if self.decibels > 0 else "below"
        return f"its level is {abs(self.decibels):.1f} dB {side} that of the training clips"


def lack_of_signal(profile: SoundProfile, usual_level: float = _SILENT_LEVEL, usual_gaps: float = 1.0) -> str | None:
    if profile.level < max(_SILENT_LEVEL, usual_level - _SILENT_BELOW_USUAL):
        return NO_SIGNAL
    if profile.gaps > usual_gaps + _LEAST_SHARE:
        return f"{NO_SIGNAL} during {profile.gaps:.0%} of it"
    return None


class UsualSound(Schema):
    seconds: float  # of a short training clip
    windowing: Windowing
    level: float  # the median, in dB below full scale
    gaps: float
    offset: float
    spectrum: tuple[float, ...]  # the mean, and each band's lowest value, in dB
    quietest: tuple[float, ...]
    gain: Range
    top_band: Range
    examples: tuple[tuple[float, ...], ...] = ()  # some clips' spectra, as each mode of a machine has its own level
    rates: tuple[int, ...] = ()  # of the files

    @classmethod
    def of(cls, profiles: Sequence[SoundProfile], rates: Iterable[int]) -> Self:
        spectra = np.array([profile.spectrum for profile in profiles], np.float64)
        mean, examples = spectra.mean(axis=0).round(2), spectra[:: -(-len(spectra) // _EXAMPLES), :SAFE_BANDS].round(1)
        return cls(
            seconds=np.quantile([profile.seconds for profile in profiles], 0.1, method="lower").item(),
            windowing=Windowing.of([round(profile.seconds, 4) for profile in profiles]),
            level=np.median([profile.level for profile in profiles]).item(),
            gaps=max(profile.gaps for profile in profiles),
            offset=max(profile.offset for profile in profiles),
            spectrum=tuple(mean.tolist()),
            quietest=tuple(spectra.min(axis=0).round(2).tolist()),
            gain=Range.of(_gains(spectra, examples)),
            top_band=Range.of(_top_band(spectra - mean)),
            examples=tuple(map(tuple, examples.tolist())),
            rates=tuple(sorted(set(rates))),
        )

    @property
    def has_gaps(self) -> bool:
        """Whether digital silence is part of this sound, and not a rare mishap."""
        return self.gaps > _LEAST_SHARE

    def why_not_judged(self, profile: SoundProfile, features: Features, rate: int | None) -> str | None:
        """Why a score of this clip would not tell whether the machine is faulty; None if it would.

        More sound than usual is never a cause, unless the file's `rate` explains it.
        """
        if cause := lack_of_signal(profile, self.level, self.gaps):
            return cause
        if profile.seconds < _SHORTEST_SHARE * self.seconds:
            return f"too short: it has {profile.seconds:.3g} s, and the training clips {self.seconds:.3g} s"
        if cause := self._missing_band(profile, features.heard):
            return cause
        if rate and self.rates and features.heard.top_hz > max(self.rates) / 2 and rate > max(self.rates):
            return (
                f"it has sound above {max(self.rates) / 2000:.2g} kHz, where the band of the training clips has ended"
            )
        if features.ignores_recorder:
            return None
        if profile.offset > self.offset + _LEAST_SHARE:
            return DC_OFFSET
        top_band = float(_top_band(profile.spectrum - self.spectrum))
        if rate not in self.rates and self.top_band.distance(top_band) > _TOP_BAND_TOLERANCE:
            return "it has another sample rate than the training clips, and this recipe hears it"
        return None

    def level_of(self, profile: SoundProfile, channel: int) -> Level:
        gain = float(_gains(profile.spectrum[None], np.array(self.examples or [self.spectrum[:SAFE_BANDS]]))[0])
        return Level(channel, gain, self.gain.distance(gain), (self.gain.high - self.gain.low) / 3)

    def _missing_band(self, profile: SoundProfile, band: Band) -> str | None:
        edges = BAND_EDGES * band.rate / SAMPLE_RATE
        count = int(np.searchsorted(edges, band.top_hz))
        own, usual, quietest = (np.array(one[:count]) for one in (profile.spectrum, self.spectrum, self.quietest))
        # A band counts as missing only if neither a lower gain nor a loud fault elsewhere explains it.
        lower_gain = min(0.0, float(np.sort(own - usual)[int(0.8 * count)]))
        is_missing = own < quietest + lower_gain - _MISSING_DECIBELS
        if band.low_hz:
            is_missing &= quietest > 10 * np.log10(UPPER_FLOOR)
        lowest, highest = edges[np.argmin(is_missing)], edges[count - np.argmin(is_missing[::-1])]
        if edges[count] - highest >= _NARROWEST_MISSING_HZ:
            hertz = f"{highest / 1000:.2g} kHz"
            return f"part of the band is missing: it has no sound above {hertz}, and the training clips do"
        if lowest > band.low_hz + _NARROWEST_MISSING_HZ:
            return f"part of the band is missing: it has no sound below {lowest / 1000:.2g} kHz"
        return None


def _gains(spectra: Spectra, examples: Spectra) -> Spectra:
    """Of each spectrum over the examples of the most similar shape. A gain moves all bands, and most faults few."""
    spectra = spectra[:, :SAFE_BANDS]
    shapes = examples - examples.mean(axis=1, keepdims=True)
    nearest = (np.square(shapes).sum(axis=1) - 2 * spectra @ shapes.T).argsort(axis=1)[:, :_COMPARED_EXAMPLES]
    return np.sort(spectra - examples[nearest].mean(axis=1), axis=1)[:, SAFE_BANDS // 2 - 1 : SAFE_BANDS // 2 + 1].mean(
        1
    )


def _top_band(difference: Spectra) -> Spectra:
    """The last 250 Hz below 8 kHz, against the bands that resampling leaves alone."""
    return difference[..., -1] - difference[..., SAFE_BANDS - 4 : SAFE_BANDS].mean(axis=-1)
