"""What a section's training clips sound like, and whether a detector can judge another clip."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dcase_asd.data.windowing import Windowing
from dcase_asd.features.profile import BAND_EDGES, SAFE_BANDS, SoundProfile
from dcase_asd.support.yaml_files import Schema

NO_SIGNAL = "no signal"

_SILENT_LEVEL = -90.0  # dB; about the last bit of a 16-bit file
_SILENT_BELOW_USUAL = 40.0  # dB
_GAPS_ABOVE_USUAL = 0.05
_SHORTEST_SHARE = 0.75  # of the training clips' length
_MISSING_DECIBELS, _EMPTY_DECIBELS = 15.0, 35.0
_NARROWEST_MISSING_HZ = 800
_LEAST_GAIN_TOLERANCE = 0.75  # dB
_OFFSET_TOLERANCE = 0.05
_TOP_BAND_TOLERANCE = 3.0  # dB


class Range(NamedTuple):
    low: float
    high: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "Range":
        return cls(float(min(values)), float(max(values)))

    def holds(self, value: float, tolerance: float) -> bool:
        return self.low - tolerance <= value <= self.high + tolerance


def lack_of_signal(profile: SoundProfile, usual_level: float = _SILENT_LEVEL, usual_gaps: float = 1.0) -> str | None:
    if profile.level < max(_SILENT_LEVEL, usual_level - _SILENT_BELOW_USUAL):
        return NO_SIGNAL
    if profile.gaps > usual_gaps + _GAPS_ABOVE_USUAL:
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

    @classmethod
    def of(cls, profiles: Sequence[SoundProfile]) -> Self:
        spectra = np.array([profile.spectrum for profile in profiles], np.float64)
        mean = spectra.mean(axis=0).round(2)
        return cls(
            seconds=np.quantile([profile.seconds for profile in profiles], 0.1, method="lower").item(),
            windowing=Windowing.of([round(profile.seconds, 4) for profile in profiles]),
            level=np.median([profile.level for profile in profiles]).item(),
            gaps=max(profile.gaps for profile in profiles),
            offset=max(profile.offset for profile in profiles),
            spectrum=tuple(mean.tolist()),
            quietest=tuple(spectra.min(axis=0).round(2).tolist()),
            gain=Range.of([_gain(spectrum - mean) for spectrum in spectra]),
            top_band=Range.of([_top_band(spectrum - mean) for spectrum in spectra]),
        )

    def why_not_judged(self, profile: SoundProfile, *, hears_recorder: bool) -> str | None:
        """Why a score of this clip would not tell whether the machine is faulty; None if it would.

        :param hears_recorder: whether the detector's features change with the gain, the offset and the sample rate.
        """
        if cause := lack_of_signal(profile, self.level, self.gaps):
            return cause
        if profile.seconds < _SHORTEST_SHARE * self.seconds:
            return f"too short: it has {profile.seconds:.3g} s, and the training clips {self.seconds:.3g} s"
        return self._other_band(profile) or (self._other_recorder(profile) if hears_recorder else None)

    def other_level(self, profile: SoundProfile) -> str | None:
        gain = _gain(profile.spectrum - self.spectrum)
        if self.gain.holds(gain, max(_LEAST_GAIN_TOLERANCE, (self.gain.high - self.gain.low) / 2)):
            return None
        return f"its level is {abs(gain):.1f} dB {'above' if gain > 0 else 'below'} that of the training clips"

    def _other_recorder(self, profile: SoundProfile) -> str | None:
        if level := self.other_level(profile):
            return f"{level}, and this recipe hears the level"
        if profile.offset > self.offset + _OFFSET_TOLERANCE:
            return "it has a DC offset that the training clips lack, and this recipe hears it"
        if not self.top_band.holds(_top_band(profile.spectrum - self.spectrum), _TOP_BAND_TOLERANCE):
            return (
                "its band ends otherwise than the training clips', as at another sample rate, and this recipe hears it"
            )
        return None

    def _other_band(self, profile: SoundProfile) -> str | None:
        own, usual, quietest = (np.array(one[:SAFE_BANDS]) for one in (profile.spectrum, self.spectrum, self.quietest))
        # A band counts as missing only if neither a lower gain nor a loud fault elsewhere explains it.
        lower_gain = min(0.0, float(np.quantile(own - usual, 0.8)))
        missing = own < quietest + lower_gain - _MISSING_DECIBELS
        if hertz := _start_of_top_run(missing):
            return (
                f"part of the band is missing: it has no sound above {hertz / 1000:.2g} kHz, and the training clips do"
            )
        lowest_present = BAND_EDGES[np.argmin(missing)]
        if lowest_present > _NARROWEST_MISSING_HZ:
            return f"part of the band is missing: it has no sound below {lowest_present / 1000:.2g} kHz"
        is_empty = usual < np.quantile(usual, 0.6) - _EMPTY_DECIBELS
        if hertz := _start_of_top_run(is_empty & (own - usual > max(0.0, _gain(own - usual)) + _MISSING_DECIBELS)):
            return f"it has sound above {hertz / 1000:.2g} kHz, where the band of the training clips has ended"
        return None


def _gain(difference: NDArray[np.floating]) -> float:
    """A recorder's gain moves all bands. Most faults leave the median band alone."""
    return float(np.median(difference[:SAFE_BANDS]))


def _top_band(difference: NDArray[np.floating]) -> float:
    """The last 250 Hz below 8 kHz, against the bands that resampling leaves alone."""
    return float(difference[-1] - difference[SAFE_BANDS - 4 : SAFE_BANDS].mean())


def _start_of_top_run(flags: NDArray[np.bool_]) -> float | None:
    """The frequency from which all the safe bands are flagged, unless they are only a few."""
    hertz = float(BAND_EDGES[len(flags) - np.argmin(flags[::-1])])
    return hertz if BAND_EDGES[SAFE_BANDS] - hertz >= _NARROWEST_MISSING_HZ else None
