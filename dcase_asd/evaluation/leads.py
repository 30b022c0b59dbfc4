"""Whether one system is really ahead of another, given the luck of the test clips and that of the seeds.

The two variances are put together as in a study with several readers of the same cases (Obuchowski and Rockette,
1995; Hillis, 2007). A few seeds tell their variance only roughly, so the lead follows Student's distribution.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import NormalDist, fmean, harmonic_mean, variance
from typing import NamedTuple, TypeVar

import numpy as np

from dcase_asd.challenge.metrics import Floats
from dcase_asd.evaluation.records import ERROR_RATE, Interval, Lead, SystemResult

Key = TypeVar("Key")

_LEAST_SCORE = 1e-12
_NORMAL_REACH = NormalDist().inv_cdf(1 - ERROR_RATE / 2)


class Sample(NamedTuple):
    """One system on one test set."""

    scores: Sequence[float]  # of its seeds
    draws: Floats  # (seeds, resamples)

    @classmethod
    def of(cls, system: SystemResult, machine: str | None = None) -> "Sample":
        assert system.draws
        if machine is None:
            return cls(system.seed_scores, system.draws.overall)
        return cls(system.machine_seed_scores[machine], system.draws.machines[machine])


class _OverSeeds(NamedTuple):
    variance: float  # of the mean
    degrees: int  # of freedom
    counted_twice: float  # seeds differ partly by how each fares on these very clips, which resampling shows too


def lead(ours: Sequence[Sample], theirs: Sequence[Sample], over: str) -> Lead:
    """In the harmonic mean over test sets, of which each has a sample of both systems on the same resamples."""
    (our_mean, ours), (their_mean, theirs) = _as_terms(ours), _as_terms(theirs)
    of_clips = sum(map(_variance_over_clips, ours, theirs))
    seeds = [_over_seeds(own) for own in (ours, theirs)]
    of_seeds = sum(one.variance for one in seeds)
    total = of_clips + max(of_seeds - sum(one.counted_twice for one in seeds), 0)
    # Welch's degrees of freedom, but with the seeds' share doubled: a few seeds understate it more often than not.
    unsure = sum((2 * one.variance) ** 2 / one.degrees for one in seeds)
    degrees = (total + of_seeds) ** 2 / unsure if unsure else math.inf
    difference, error = our_mean - their_mean, max(math.sqrt(total), _LEAST_SCORE)
    p_value, reach = _student(abs(difference) / error, degrees)
    return Lead(
        over, difference, Interval(max(difference - reach * error, -1), min(difference + reach * error, 1)), p_value
    )


def corrected(leads: Mapping[Key, Lead]) -> dict[Key, Lead]:
    """By Holm's method: the chance that any of them is wrongly called clear stays below the error rate."""
    found, highest = {}, 0.0
    for place, key in enumerate(sorted(leads, key=lambda key: leads[key].p_value or 0)):
        highest = min(1.0, max(highest, (len(leads) - place) * (leads[key].p_value or 0)))
        found[key] = leads[key]._replace(corrected_p_value=highest)
    return found


def leads_over(base: SystemResult, systems: Iterable[SystemResult], machine: str | None = None) -> dict[str, Lead]:
    """Of all the others that were scored on the same clips, by their names."""
    others = (one for one in systems if one.name != base.name and one.cohort == base.cohort and one.draws)
    return corrected(
        {one.name: lead([Sample.of(one, machine)], [Sample.of(base, machine)], base.name) for one in others}
    )


def _as_terms(samples: Sequence[Sample]) -> tuple[float, list[Sample]]:
    """The harmonic mean, and each sample scaled by how much that mean moves with it."""
    scores = [max(fmean(sample.scores), _LEAST_SCORE) for sample in samples]
    mean = harmonic_mean(scores)
    weights = ((mean / score) ** 2 / len(scores) for score in scores)
    return mean, [
        Sample(np.multiply(one.scores, w).tolist(), w * one.draws) for one, w in zip(samples, weights, strict=True)
    ]


def _variance_over_clips(ours: Sample, theirs: Sample) -> float:
    """Around the measured lead. With few clips the resamples reach further to one side, and that side counts."""
    errors = ours.draws.mean(axis=0) - theirs.draws.mean(axis=0) - (fmean(ours.scores) - fmean(theirs.scores))
    furthest = np.abs(np.quantile(errors, [ERROR_RATE / 2, 1 - ERROR_RATE / 2])).max()
    return float(max(np.square(errors).mean(), (furthest / _NORMAL_REACH) ** 2))


def _over_seeds(terms: Sequence[Sample]) -> _OverSeeds:
    """A seed may be lucky on all test sets at once, as when they share its networks."""
    several = [one for one in terms if len(one.scores) > 1]
    if not several:
        return _OverSeeds(0.0, 1, 0.0)
    counts = [len(one.scores) for one in several]
    if len(set(counts)) == 1:
        own = variance(np.sum([one.scores for one in several], axis=0).tolist()) / counts[0]
    else:  # they cannot be paired, so take the worst case
        own = sum(math.sqrt(variance(one.scores) / len(one.scores)) for one in several) ** 2
    on_these_clips = (
        (one.draws - one.draws.mean(axis=0)).var(axis=1).mean() / (len(one.scores) - 1) for one in several
    )
    return _OverSeeds(own, min(counts) - 1, float(sum(on_these_clips)))


def _student(size: float, degrees: float) -> tuple[float, float]:
    """The two-sided p-value of so many standard errors, and how many of them a 95 % interval reaches."""
    if degrees > 1e6:  # one seed each, which should not wait for SciPy
        return math.erfc(size / math.sqrt(2)), _NORMAL_REACH
    from scipy import special

    return float(2 * special.stdtr(degrees, -size)), float(special.stdtrit(degrees, 1 - ERROR_RATE / 2))
