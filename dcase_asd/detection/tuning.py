"""Searching a fusion's weights on the development labels, and measuring how much of the gain is real."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from dcase_asd.challenge.editions import Edition
from dcase_asd.challenge.metrics import Flags, Floats, standardised_area
from dcase_asd.evaluation.official import has_both_classes, normal_clips_by_domain, official_mean
from dcase_asd.evaluation.records import LabelledScores
from dcase_asd.support.errors import UserError

_CANDIDATES = 400


class Tuning(NamedTuple):
    """Official scores on the development set, as fractions."""

    weights: tuple[float, ...]
    fitted: float  # of the weights on the machine types that chose them, which is optimistic
    left_out: float  # with each machine type scored by weights that the other types chose
    equal: float  # with equal weights

    def __str__(self) -> str:
        return (
            f"its weights were tuned on the development labels, where it scores {100 * self.fitted:.2f}. On machine "
            f"types left out of the search it scores {100 * self.left_out:.2f}, and with equal weights "
            f"{100 * self.equal:.2f}. Expect the left-out figure on new machine types."
        )


def tune(edition: Edition, files: list[tuple[LabelledScores, Floats]]) -> Tuning:
    """:param files: each score file's labels, and its members' standardised scores shaped (clips, members)."""
    files = [(clips, scores) for clips, scores in files if has_both_classes(clips)]
    machines = sorted({clips.group.machine for clips, _ in files})
    if len(machines) < 2:
        raise UserError("--tune needs labelled development clips of at least two machine types, to leave one out.")
    count = files[0][1].shape[1]
    random = np.random.default_rng(0).dirichlet(np.ones(count), _CANDIDATES).round(3)
    candidates = np.vstack([np.full(count, 1 / count), np.eye(count), random])  # on a tie, equal weights win
    terms = [(clips.group.machine, term) for clips, scores in files for term in _terms(clips, scores @ candidates.T)]
    overall = official_mean(edition, terms)
    chosen: Mapping[str, int] = {
        machine: int(official_mean(edition, [term for term in terms if term[0] != machine]).argmax())
        for machine in machines
    }
    left_out = official_mean(edition, [(machine, values[chosen[machine]]) for machine, values in terms])
    return Tuning(
        tuple(candidates[overall.argmax()].tolist()), float(overall.max()), float(left_out), float(overall[0])
    )


def _terms(clips: LabelledScores, scores: Floats) -> list[Floats]:
    """Each domain's AUC and the pAUC for every candidate. `scores` is shaped (clips, candidates)."""
    order = (-scores).argsort(axis=0)
    # Clips with equal scores are one step of the curve: each takes the counts at the end of its run.
    ranked = np.take_along_axis(scores, order, axis=0)
    is_last = np.diff(ranked, axis=0, append=-np.inf) != 0
    ends = np.minimum.accumulate(np.where(is_last, np.arange(len(order))[:, None], len(order))[::-1])[::-1]

    def rates(chosen: Flags) -> Floats:
        return np.pad(np.take_along_axis(chosen[order].cumsum(axis=0), ends, axis=0), ((1, 0), (0, 0))) / chosen.sum()

    hits = rates(clips.anomalous)
    areas = [np.trapezoid(hits, rates(normal), axis=0) for normal in normal_clips_by_domain(clips).values()]
    return [*map(np.asarray, areas), standardised_area(rates(~clips.anomalous), hits)]
