"""The challenge's metrics as functions of arrays.

Labels come first and are True for an anomalous clip. A larger score is more anomalous. Results are fractions.
AUC and pAUC equal scikit-learn's `roc_auc_score`, which the official evaluators call.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dcase_asd.challenge.editions import Rules

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

MAX_FALSE_POSITIVE_RATE = 0.1
_EPSILON = float(np.finfo(np.float64).eps)


class DecisionMetrics(NamedTuple):
    precision: float
    recall: float
    f1: float


def auc(anomalous: ArrayLike, scores: ArrayLike) -> float:
    """The chance that an anomalous clip outscores a normal one; a tie counts one half."""
    labels, values = _checked(anomalous, scores)
    return float(_area(~labels, labels, values, np.ones((len(values), 1)), 1)[0])


def partial_auc(anomalous: ArrayLike, scores: ArrayLike) -> float:
    """The area under the ROC curve up to 10 % false alarms, rescaled so that chance is 0.5."""
    labels, values = _checked(anomalous, scores)
    return float(score_terms(labels, (), values, np.ones((len(values), 1)))[0, 0])


def score_terms(anomalous: Flags, normal_by_domain: Iterable[Flags], scores: Floats, weights: Floats) -> Floats:
    """The terms that one score file adds to the official score: each domain's AUC, and then the pAUC.

    `weights` is shaped (clips, weightings), and the result (terms, weightings).
    """
    limit, chance = MAX_FALSE_POSITIVE_RATE, MAX_FALSE_POSITIVE_RATE**2 / 2
    partial = (1 + (_area(~anomalous, anomalous, scores, weights, limit) - chance) / (limit - chance)) / 2
    return np.array([*(_area(normal, anomalous, scores, weights, 1) for normal in normal_by_domain), partial])


def roc_curve(anomalous: ArrayLike, scores: ArrayLike) -> tuple[Floats, Floats]:
    """False- and true-positive rates from (0, 0) to (1, 1), with a point for each distinct score."""
    labels, values = _checked(anomalous, scores)
    order = np.argsort(-values)
    ranked = values[order]
    ends = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))
    hits = np.append(0, np.cumsum(labels[order])[ends])
    false_alarms = np.append(0, ends + 1) - hits
    return false_alarms / false_alarms[-1], hits / hits[-1]


def official_mean(rules: Rules, terms: Iterable[tuple[str, ArrayLike]]) -> Floats:
    """Average (machine type, value) pairs, whose values may be arrays of one shape.

    It is one flat harmonic mean, except where systems are ranked by machine type: there each type weighs the same.
    """
    if rules.ranking == "harmonic-mean":
        return harmonic_mean(np.array([value for _, value in terms]))
    by_machine: dict[str, list[Any]] = {}
    for machine, value in terms:
        by_machine.setdefault(machine, []).append(value)
    return np.mean([np.mean(values, axis=0) for values in by_machine.values()], axis=0)


def decision_metrics(anomalous: ArrayLike, decisions: ArrayLike) -> DecisionMetrics:
    """All three are 0 if no alarm is raised."""
    labels, alarms = np.asarray(anomalous, dtype=bool), np.asarray(decisions, dtype=bool)
    hits = int(np.count_nonzero(labels & alarms))
    precision = hits / max(int(np.count_nonzero(alarms)), _EPSILON)
    recall = hits / max(int(np.count_nonzero(labels)), _EPSILON)
    return DecisionMetrics(precision, recall, 2 * precision * recall / max(precision + recall, _EPSILON))


def harmonic_mean(values: ArrayLike) -> Floats:
    """Over the first axis. As in the official evaluators, a zero counts as the machine epsilon."""
    floored = np.maximum(values, _EPSILON)
    return len(floored) / (1 / floored).sum(axis=0)


def _area(normal: Flags, faulty: Flags, scores: Floats, weights: Floats, limit: float) -> Floats:
    """The area under the ROC curve up to `limit`, for each column of `weights`.

    Each faulty clip adds a strip. It starts at the false alarms that it takes to find the clip, and ends at the limit.
    """
    order = normal.nonzero()[0][(-scores[normal]).argsort()]
    ranked, false_alarms = -scores[order], _running_total(weights[order])
    end, clips = limit * false_alarms[-1], faulty.nonzero()[0]
    if limit < 1:
        clips = clips[(false_alarms < end).any(axis=1)[ranked.searchsorted(-scores[clips])]]
    above, level = ranked.searchsorted(-scores[clips], "left"), ranked.searchsorted(-scores[clips], "right")
    strips = np.maximum(end - false_alarms[level], 0)
    if len(tied := (above < level).nonzero()[0]):  # the curve rises aslant over normal clips with the same score
        start, stop = false_alarms[above[tied]], false_alarms[level[tied]]
        strips[tied] += np.square(np.minimum(stop, end) - np.minimum(start, end)) / np.maximum(
            2 * (stop - start), _EPSILON
        )
    return np.einsum("ij,ij->j", strips, weights[clips]) / (false_alarms[-1] * (faulty @ weights))


def _running_total(weights: Floats) -> Floats:
    """Row i is the sum of the first i rows."""
    totals = np.zeros((len(weights) + 1, weights.shape[1]))
    if weights.shape[1] == 1:
        weights.cumsum(axis=0, out=totals[1:])
    else:
        for row, before, after in zip(weights, totals, totals[1:], strict=False):  # several times as fast as cumsum
            np.add(before, row, out=after)
    return totals


def _checked(anomalous: ArrayLike, scores: ArrayLike) -> tuple[Flags, Floats]:
    labels, values = np.asarray(anomalous, dtype=bool), np.asarray(scores, dtype=np.float64)
    if labels.ndim != 1 or labels.shape != values.shape or not np.isfinite(values).all():
        raise ValueError("each label needs one finite score")
    if np.count_nonzero(labels) in (0, len(labels)):
        raise ValueError("an ROC curve needs both normal and anomalous clips")
    return labels, values
