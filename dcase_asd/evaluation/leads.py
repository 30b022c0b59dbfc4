"""Whether one system is really ahead of another, given the luck of the test clips and that of the seeds.

The two variances are put together as in a study with several readers of the same cases (Obuchowski and Rockette,
1995; Hillis, 2007). A few seeds tell their variance only roughly, so the lead follows Student's distribution.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import NormalDist, fmean, harmonic_mean, variance
from typing import NamedTuple, TypeVar

from dcase_asd.challenge.metrics import Floats
from dcase_asd.evaluation.records import ERROR_RATE, Interval, Lead, SystemResult

Key = TypeVar("Key")

_LEAST_SCORE = 1e-12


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


def lead(ours: Sequence[Sample], theirs: Sequence[Sample], over: str) -> Lead:
    """In the harmonic mean over test sets, of which each has a sample of both systems on the same resamples."""
    (our_mean, our_weights), (their_mean, their_weights) = _mean_and_weights(ours), _mean_and_weights(theirs)
    total, unsure = 0.0, 0.0
    for pair in zip(zip(ours, our_weights, strict=True), zip(theirs, their_weights, strict=True), strict=True):
        ahead, behind = (weight * sample.draws.mean(axis=0) for sample, weight in pair)
        of_clips, of_seeds, counted_twice = float((ahead - behind).var()), 0.0, 0.0
        for sample, weight in pair:
            if (seeds := len(sample.scores)) > 1:
                own = weight**2 * variance(sample.scores) / seeds
                of_seeds, unsure = of_seeds + own, unsure + own**2 / (seeds - 1)
                # Seeds differ partly by how each fares on these very clips, which resampling the clips shows too.
                counted_twice += weight**2 * (sample.draws - sample.draws.mean(axis=0)).var(axis=1).mean() / (seeds - 1)
        total += of_clips + max(of_seeds - counted_twice, 0)
    difference, error = our_mean - their_mean, max(math.sqrt(total), _LEAST_SCORE)
    p_value, reach = _student(abs(difference) / error, total**2 / unsure if unsure else math.inf)
    interval = Interval(max(difference - reach * error, -1), min(difference + reach * error, 1))
    return Lead(over, difference, interval, p_value)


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


def _mean_and_weights(samples: Sequence[Sample]) -> tuple[float, list[float]]:
    """The harmonic mean, and how much it moves with each of its terms."""
    scores = [max(fmean(sample.scores), _LEAST_SCORE) for sample in samples]
    mean = harmonic_mean(scores)
    return mean, [(mean / score) ** 2 / len(scores) for score in scores]


def _student(size: float, degrees: float) -> tuple[float, float]:
    """The two-sided p-value of so many standard errors, and how many of them a 95 % interval reaches."""
    if degrees > 1e6:  # one seed each, which should not wait for SciPy
        return math.erfc(size / math.sqrt(2)), NormalDist().inv_cdf(1 - ERROR_RATE / 2)
    from scipy import special

    return float(2 * special.stdtr(degrees, -size)), float(special.stdtrit(degrees, 1 - ERROR_RATE / 2))
