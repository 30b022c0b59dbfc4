"""How far the official score would move with another draw of test clips, and of seeds.

A resample is a count for each clip, so each system's clips are sorted once and all resamples are scored together.
"""

import zlib
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from dcase_asd.challenge.editions import Edition
from dcase_asd.challenge.metrics import MAX_FALSE_POSITIVE_RATE, Floats, standardised_area
from dcase_asd.evaluation.official import normal_clips_by_domain, official_mean
from dcase_asd.evaluation.records import Interval, LabelledScores, SystemResult

RESAMPLES = 1000
_MOST_COUNTS_AT_ONCE = 2**21

Counts = NDArray[np.int32]  # (clips, resamples)


def resampled_scores(edition: Edition, systems: Sequence[SystemResult]) -> list[Floats]:
    """For each system, its score in each resample. The systems must share their clips; they get the same draws."""
    runs = [run for system in systems for run in system.runs]
    terms: list[list[tuple[str, Floats]]] = [[] for _ in runs]
    for sections in zip(*(run.sections for run in runs), strict=True):
        first = sections[0].clips
        blocks = [[resampled_terms(section.clips, counts) for section in sections] for counts in _draw_counts(first)]
        for run_terms, parts in zip(terms, zip(*blocks, strict=True), strict=True):
            run_terms += [(first.group.machine, term) for term in np.concatenate(parts, axis=1)]
    by_run = iter(official_mean(edition, run_terms) for run_terms in terms)
    return [_resample_seeds(system.name, np.array([next(by_run) for _ in system.runs])) for system in systems]


def interval_of(resampled: Floats) -> Interval:
    ordered, tail = np.sort(resampled), len(resampled) // 40
    return Interval(float(ordered[tail - 1]), float(ordered[-tail]))


def resampled_terms(clips: LabelledScores, counts: Counts) -> Floats:
    """Each domain's AUC and then the pAUC, shaped (terms, resamples). Every class must keep its size."""
    faulty_scores, faulty_counts = clips.scores[clips.anomalous], counts[clips.anomalous]
    terms = []
    for normal in normal_clips_by_domain(clips).values():
        order = np.flatnonzero(normal)[np.argsort(clips.scores[normal])]
        ranked, below = clips.scores[order], _running_total(counts[order])
        wins = below[np.searchsorted(ranked, faulty_scores, "left")]
        wins += below[np.searchsorted(ranked, faulty_scores, "right")]
        terms.append((wins * faulty_counts).sum(axis=0) / (2 * len(order) * len(faulty_scores)))
    return np.array([*terms, _resampled_pauc(clips, counts)])


def _resampled_pauc(clips: LabelledScores, counts: Counts) -> Floats:
    normal, faulty = (
        np.flatnonzero(chosen)[np.argsort(-clips.scores[chosen])] for chosen in (~clips.anomalous, clips.anomalous)
    )
    false_alarms = _running_total(counts[normal])
    # The curve runs level or aslant only at a normal clip's score, and is needed only until every resample is past
    # the limit. Each such score gives two points: just above it, and just below it.
    needed = np.searchsorted(false_alarms.min(axis=1), MAX_FALSE_POSITIVE_RATE * len(normal), "right")
    steps = np.array(sorted(set(-clips.scores[normal[:needed]])))

    def points(order: NDArray[np.intp]) -> NDArray[np.intp]:
        ranked = -clips.scores[order]
        return np.column_stack(
            [np.searchsorted(ranked, steps, "left"), np.searchsorted(ranked, steps, "right")]
        ).ravel()

    passed = points(faulty)
    hits = _running_total(counts[faulty[: passed[-1]]])[passed]
    return standardised_area(false_alarms[points(normal)] / len(normal), hits / len(faulty))


def _running_total(counts: Counts) -> Counts:
    """Row i is the sum of the first i rows."""
    totals = np.zeros((len(counts) + 1, counts.shape[1]), dtype=np.int32)
    for row, before, after in zip(counts, totals, totals[1:], strict=False):  # several times as fast as cumsum
        np.add(before, row, out=after)
    return totals


def _draw_counts(clips: LabelledScores) -> Iterator[Counts]:
    """Blocks of resamples, drawn within each domain and label. They depend on nothing but the section's clips."""
    random = _generator(repr(clips.group))
    strata = [
        np.flatnonzero(inside & (clips.anomalous == label)) for inside in clips.domains.values() for label in (0, 1)
    ]
    block = max(1, _MOST_COUNTS_AT_ONCE // len(clips.names))
    for start in range(0, RESAMPLES, block):
        width = min(block, RESAMPLES - start)
        counts = np.empty((len(clips.names), width), dtype=np.int32)
        for members in filter(len, strata):
            drawn = random.integers(len(members), size=(len(members), width), dtype=np.int32)
            cells = drawn * width + np.arange(width)
            counts[members] = np.bincount(cells.ravel(), minlength=cells.size).reshape(cells.shape)
        yield counts


def _resample_seeds(name: str, by_seed: Floats) -> Floats:
    """The mean over a fresh draw of the seeds for each resample. `by_seed` is shaped (seeds, resamples)."""
    drawn = _generator(name).integers(len(by_seed), size=by_seed.shape)
    return np.take_along_axis(by_seed, drawn, axis=0).mean(axis=0)


def _generator(key: str) -> "np.random.Generator":
    return np.random.default_rng(zlib.crc32(ascii(key).encode()))
