"""From the scores of a recording's windows to events, and how many of those a healthy machine raises in a day."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from dcase_asd.challenge.metrics import Floats

_DAY = 86_400  # seconds


class AlarmRule(NamedTuple):
    """An event needs two windows in a row whose scores are above `threshold`."""

    threshold: float
    alarms_per_day: float  # to expect from a healthy machine that is recorded without a break


def alarm_rule(held_out: Floats, window_threshold: float, window_seconds: float, wanted_per_day: float) -> AlarmRule:
    """The lowest threshold that is expected to keep to the wanted rate, but none beyond the held-out scores.

    :param held_out: the scores of normal windows, in their order in time.
    """
    ordered = np.sort(held_out)
    candidates = np.unique(np.r_[window_threshold, ordered[ordered > window_threshold]])
    # A new normal window is among the k highest of n + 1 with a chance of k / (n + 1).
    chances = (len(ordered) - np.searchsorted(ordered, candidates, "right") + 1) / (len(ordered) + 1)
    pairs = np.minimum(held_out[:-1], held_out[1:])
    seen = [np.count_nonzero(np.diff(pairs > level, prepend=False) & (pairs > level)) for level in candidates]
    # Events are too rare to be counted in a few hours, so their chance is also worked out from that of one window.
    per_window = np.maximum(_chance_of_two(chances, _correlation_in_time(held_out)), np.array(seen) / len(held_out))
    per_day = np.maximum.accumulate(per_window[::-1])[::-1] * _DAY / window_seconds
    chosen = min(int(np.count_nonzero(per_day > wanted_per_day)), len(candidates) - 1)
    return AlarmRule(float(candidates[chosen]), float(per_day[chosen]))


def find_events(anomalous: Sequence[bool], high: Sequence[bool]) -> list[range]:
    """The windows of each event. It lasts while the windows stay anomalous, from its first high pair to its last.

    :param high: whether each window is above the alarm rule's threshold.
    """
    events = []
    for is_anomalous, run in groupby(range(len(anomalous)), anomalous.__getitem__):
        if is_anomalous and (firsts := [one for one, other in pairwise(run) if high[one] and high[other]]):
            events.append(range(firsts[0], firsts[-1] + 2))
    return events


def _correlation_in_time(scores: Floats) -> float:
    """Of each score with the next, after their ranks were mapped to a normal distribution. Never below 0."""
    from scipy.special import ndtri

    normal = ndtri((scores.argsort().argsort() + 0.5) / len(scores))
    return max(0.0, float(normal[:-1] @ normal[1:] / (normal @ normal or 1)))


def _chance_of_two(chances: Floats, correlation: float) -> Floats:
    """That two correlated normal values both pass a level which one passes with each of these chances."""
    from scipy.special import ndtri, owens_t

    return chances - 2 * owens_t(ndtri(chances), np.sqrt((1 - correlation) / (1 + correlation)))
