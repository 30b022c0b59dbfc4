"""Intervals for the score that a system would get on very many clips of the same machines.

It is a Bayesian bootstrap (Rubin, 1981): a resample gives each clip a random weight. No clip ever drops out, so an AUC
does not fall to 0 by chance and take the harmonic mean with it. Each system's clips are sorted once, and all resamples
are scored together.

Weights cannot show a kind of clip that the test set lacks, which matters if it is small. So, as in Clopper and
Pearson's interval, some weight goes to unseen clips. They are all ranked wrongly for the lower end, and all correctly
for the upper end. For the lead of one system over another, a coin decides for each system and term.
"""

import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dcase_asd.challenge.editions import Rules
from dcase_asd.challenge.metrics import Floats, official_mean, score_terms
from dcase_asd.evaluation.official import normal_clips_by_domain
from dcase_asd.evaluation.records import Draws, Interval, LabelledScores, SystemResult

RESAMPLES = 1000
_UNSEEN_CLIPS = 0.5  # for each AUC and pAUC, as in Jeffreys' prior
_MOST_WEIGHTS_AT_ONCE = 2**21


class Resampled(NamedTuple):
    """A system's score in each resample, by how it ranks the unseen clips."""

    wrongly: Floats  # (resamples,); these two also draw the seeds anew
    correctly: Floats
    by_chance: Draws


def score_interval(resampled: Resampled, measured: float) -> Interval:
    """It is widened to hold the measured value, should that lie outside."""
    tail = RESAMPLES // 40
    low, high = np.sort(resampled.wrongly)[tail - 1], np.sort(resampled.correctly)[-tail]
    return Interval(min(float(low), measured), max(float(high), measured))


def resampled_scores(rules: Rules, systems: Sequence[SystemResult]) -> list[Resampled]:
    """One for each system. The systems must share their clips, and they get the same weights."""
    runs = [run for system in systems for run in system.runs]
    files = [section.clips for section in runs[0].sections]
    machines = [clips.group.machine for clips in files for _ in _term_sizes(clips)]
    unseen = np.concatenate([_unseen_shares(clips) for clips in files])  # (terms, resamples)
    by_file = [_terms_of_runs([run.sections[position].clips for run in runs]) for position in range(len(files))]

    by_run = (np.concatenate(own) for own in zip(*by_file, strict=True))  # each shaped (terms, resamples)
    results = []
    for system in systems:
        coins = _generator(f"coins {system.name}").integers(2, size=unseen.shape)
        seen = np.stack([(1 - unseen) * next(by_run) for _ in system.runs], axis=1)  # (terms, seeds, resamples)
        wrongly, correctly, by_chance = (
            [*zip(machines, seen + (unseen * one)[:, None], strict=True)] for one in (0, 1, coins)
        )
        of_machines = {
            machine: official_mean(rules, (term for term in by_chance if term[0] == machine))
            for machine in system.machines
        }
        ends = (_resample_seeds(system.name, official_mean(rules, terms)) for terms in (wrongly, correctly))
        results.append(Resampled(next(ends), next(ends), Draws(official_mean(rules, by_chance), of_machines)))
    return results


def _terms_of_runs(runs: Sequence[LabelledScores]) -> Floats:
    """The terms of one score file, shaped (runs, terms, resamples)."""
    blocks = [[resampled_terms(clips, weights) for clips in runs] for weights in _draw_weights(runs[0])]
    return np.concatenate(blocks, axis=2)


def resampled_terms(clips: LabelledScores, weights: Floats) -> Floats:
    return score_terms(clips.anomalous, normal_clips_by_domain(clips).values(), clips.scores, weights)


def _draw_weights(clips: LabelledScores) -> Iterator[Floats]:
    """Blocks shaped (clips, resamples), drawn within each domain and label. They depend only on the file's clips."""
    random = _generator(repr(clips.group))
    strata = [
        np.flatnonzero(inside & (clips.anomalous == label)) for inside in clips.domains.values() for label in (0, 1)
    ]
    block = max(1, _MOST_WEIGHTS_AT_ONCE // len(clips.names))
    for start in range(0, RESAMPLES, block):
        weights = random.standard_exponential((len(clips.names), min(block, RESAMPLES - start)))
        for members in filter(len, strata):
            weights[members] /= weights[members].mean(axis=0)
        yield weights


def _term_sizes(clips: LabelledScores) -> list[int]:
    """For each of the `resampled_terms`, the number of clips of its rarer label."""
    normal = [*normal_clips_by_domain(clips).values(), ~clips.anomalous]
    return [int(min(chosen.sum(), clips.anomalous.sum())) for chosen in normal]


def _unseen_shares(clips: LabelledScores) -> Floats:
    """The share of each term that goes to unseen clips, shaped (terms, resamples)."""
    sizes = np.array(_term_sizes(clips))[:, None]
    return _generator(f"unseen {clips.group}").beta(_UNSEEN_CLIPS, sizes, (len(sizes), RESAMPLES))


def _resample_seeds(name: str, by_seed: Floats) -> Floats:
    """The mean over a fresh draw of the seeds for each resample. `by_seed` is shaped (seeds, resamples)."""
    return np.take_along_axis(by_seed, _generator(name).integers(len(by_seed), size=by_seed.shape), axis=0).mean(axis=0)


def _generator(key: str) -> "np.random.Generator":
    return np.random.default_rng(zlib.crc32(ascii(key).encode()))
