"""Searching a fusion's weights on the development labels, and measuring how much of the gain is real."""

from collections.abc import Sequence

import numpy as np

from dcase_asd.challenge.editions import Rules
from dcase_asd.challenge.metrics import Floats, official_mean, score_terms
from dcase_asd.data.dataset import Clip
from dcase_asd.detection.records import Tuning
from dcase_asd.support.errors import UserError

_CANDIDATES = 400
_DIGITS = 12  # equal areas that were summed in another order still tie


def tune(rules: Rules, files: Sequence[tuple[Sequence[Clip], Floats]]) -> tuple[tuple[float, ...], Tuning]:
    """:param files: each score file's labelled clips, and their standardised scores shaped (clips, members)."""
    files = [(clips, scores) for clips, scores in files if len({clip.anomalous for clip in clips}) == 2]
    machines = sorted({clips[0].machine for clips, _ in files})
    if len(machines) < 2:
        raise UserError("Tuning needs labelled development clips of at least two machine types, to leave one out.")
    count = files[0][1].shape[1]
    random = np.random.default_rng(0).dirichlet(np.ones(count), _CANDIDATES).round(3)
    candidates = np.vstack([np.full(count, 1 / count), np.eye(count), random])  # on a tie, equal weights win
    terms = [(clips[0].machine, term) for clips, scores in files for term in _terms(clips, candidates @ scores.T)]

    def best_without(machine: str | None) -> int:
        return int(official_mean(rules, [term for term in terms if term[0] != machine]).round(_DIGITS).argmax())

    overall, best, chosen = (
        official_mean(rules, terms),
        best_without(None),
        {one: best_without(one) for one in machines},
    )
    left_out = official_mean(rules, [(machine, values[chosen[machine]]) for machine, values in terms])
    return tuple(candidates[best].tolist()), Tuning(float(overall[best]), float(left_out), float(overall[0]))


def _terms(clips: Sequence[Clip], scores: Floats) -> Floats:
    """From (candidates, clips) to (terms, candidates)."""
    anomalous, weights = np.array([clip.anomalous for clip in clips]), np.ones((len(clips), 1))
    domains = dict.fromkeys(clip.domain for clip in clips if not clip.anomalous)
    normal = [np.array([clip.domain == domain for clip in clips]) & ~anomalous for domain in domains]
    return np.hstack([score_terms(anomalous, normal, own, weights) for own in scores])
