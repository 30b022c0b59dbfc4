"""How much a window's score counts towards an event, and how many events a healthy machine raises in a day."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from dcase_asd.challenge.metrics import Floats

ALARMS_PER_DAY = 1.0

_DAY = 86_400  # seconds
_UPPER = np.linspace(0.6, 0.85, 6)  # the quantiles that measure the spread. A few odd windows do not reach them
_FLOOR, _FAR = 1.25, 6.0  # in spreads above the median
_LIMITS = np.geomspace(0.5, 16, 16)  # in spreads
_LEAST_LIMIT = 1.9  # unless more alarms are asked for: a small change is no event, however sure it is
_DRIFT = 2.5  # a scorer's small changes, up to which nothing adds up
_ONE_WINDOW = 0.75  # of the evidence for an event. Only a far window gives it all, as healthy sound has odd moments
_REACH = 20  # training sound can vouch for about this many times its length
_FEW = 3  # events in the held-out sound raise no limit
_MACHINES, _WINDOWS, _MEMORY = 64, 1024, 64  # of the simulation


class UsualScores(NamedTuple):
    median: float
    spread: float

    @classmethod
    def of(cls, scores: Sequence[float] | Floats, small_change: float = 0.0) -> "UsualScores":
        median = float(np.median(scores))
        spread = float((np.quantile(scores, _UPPER) - median).sum() / sum(map(NormalDist().inv_cdf, _UPPER)))
        return cls(median, max(spread, small_change) or float(np.std(scores)))


class AlarmRule(NamedTuple):
    """Each window adds what its score has above `floor`, or takes away what it lacks. A sum of `limit` is an event."""

    floor: float
    limit: float
    far: float  # the score at which one window is an event
    window_seconds: float
    alarms_per_day: float = 0.0  # to expect from a healthy machine that is recorded without a break

    def evidence(self, scores: Floats | float) -> Floats:
        """1 is an event."""
        bend = self.floor + _ONE_WINDOW * self.limit
        outside = np.minimum(scores - bend, 0) + np.maximum(scores - self.far, 0)
        return np.interp(scores, (bend, self.far), (_ONE_WINDOW, 1)) + outside / self.limit

    def score_for(self, evidence: float) -> float:
        outside = min(evidence - _ONE_WINDOW, 0) + max(evidence - 1, 0)
        bend = self.floor + _ONE_WINDOW * self.limit
        return float(np.interp(evidence, (_ONE_WINDOW, 1), (bend, self.far))) + outside * self.limit

    @property
    def for_a_minute(self) -> float:
        return self.score_for(min(1.0, self.window_seconds / 60))

    def event_count(self, scores: Floats) -> int:
        """In scores shaped (machines, windows). The sum starts anew whenever it falls to 0."""
        totals = np.pad(self.evidence(scores).cumsum(axis=1), ((0, 0), (1, 0)))
        sums = (totals - np.minimum.accumulate(totals, axis=1)).ravel()
        return int(np.count_nonzero(np.maximum.reduceat(sums, np.flatnonzero(sums == 0)) > 1))


def alarm_rule(
    held_out: Floats, small_change: float, window_seconds: float, wanted_per_day: float, floor: float | None = None
) -> AlarmRule:
    """The lowest limit that should keep to the wanted rate, as far as so much sound can tell.

    :param held_out: the scores of normal windows, in their order in time.
    :param floor: if the user has set one.
    """
    median, own_spread = UsualScores.of(held_out)
    spread, per_day = max(own_spread, small_change) or 1.0, _DAY / window_seconds
    floor = median + max(_FLOOR * spread, _DRIFT * small_change) if floor is None else floor
    allowed = max(wanted_per_day / per_day, min(1.0, wanted_per_day / ALARMS_PER_DAY) / (_REACH * len(held_out)))
    noise, shifts, stretches = _healthy_machines(held_out)
    limits = _LIMITS if wanted_per_day > ALARMS_PER_DAY else _LIMITS[_LIMITS > _LEAST_LIMIT]
    for limit in (spread * limits).tolist():
        rule = AlarmRule(floor, limit, floor + max((_FAR - _FLOOR) * spread, limit), window_seconds)
        seen = rule.event_count(held_out[None])
        is_rare = seen - _FEW <= allowed * len(held_out)
        if is_rare and rule.event_count(median + spread * noise) <= allowed * noise.size:
            break
    simulated = rule.event_count(median + own_spread * (shifts + stretches * noise))
    return rule._replace(alarms_per_day=per_day * max(simulated / noise.size, seen / len(held_out)))


def rate_in_words(per_day: float) -> str:
    return "less than one event a day" if per_day < 1 else f"about {per_day:,.{per_day < 10:d}f} event(s) a day"


def _healthy_machines(held_out: Floats) -> tuple[Floats, Floats, Floats]:
    """Standard noise with the scores' memory, shaped (machines, windows), and how far each machine's median and
    spread may be from those that were measured, shaped (machines, 1)."""
    ranks = held_out.argsort().argsort() - (len(held_out) - 1) / 2
    measured = ranks[:-1] @ ranks[1:] / (ranks @ ranks or 1)
    correlation = float(np.clip(measured - 1 / np.sqrt(len(held_out)), 0, 0.95))  # less what chance gives
    independent = max(2.0, len(held_out) * (1 - correlation) / (1 + correlation))
    random, memory = np.random.default_rng(0), correlation ** np.arange(_MEMORY)
    noise = np.convolve(random.standard_normal(_MACHINES * _WINDOWS), memory / np.linalg.norm(memory), "same")
    shifts, stretches = random.standard_normal((2, _MACHINES, 1)) * 1.5 / np.sqrt(independent)
    return noise.reshape(_MACHINES, _WINDOWS), shifts, np.exp(stretches)
