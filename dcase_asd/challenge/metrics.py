"""The challenge's metrics as functions of arrays.

Labels come first and are True for an anomalous clip. A larger score is more anomalous. Results are fractions.
AUC and pAUC equal scikit-learn's `roc_auc_score`, which the official evaluators call.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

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
    normal, faulty = np.sort(values[~labels]), values[labels]
    wins = np.searchsorted(normal, faulty, "left").sum() + np.searchsorted(normal, faulty, "right").sum()
    return float(wins / (2 * len(normal) * len(faulty)))


def partial_auc(anomalous: ArrayLike, scores: ArrayLike) -> float:
    """The area under the ROC curve up to 10 % false alarms, rescaled so that chance is 0.5."""
    return float(standardised_area(*roc_curve(anomalous, scores)))


def roc_curve(anomalous: ArrayLike, scores: ArrayLike) -> tuple[Floats, Floats]:
    """False- and true-positive rates from (0, 0) to (1, 1), with a point for each distinct score."""
    labels, values = _checked(anomalous, scores)
    order = np.argsort(-values)
    ranked = values[order]
    ends = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))
    hits = np.append(0, np.cumsum(labels[order])[ends])
    false_alarms = np.append(0, ends + 1) - hits
    return false_alarms / false_alarms[-1], hits / hits[-1]


def standardised_area(false_positive_rate: NDArray[Any], true_positive_rate: NDArray[Any]) -> Floats:
    """The pAUC of ROC curves shaped (points, ...). The segment that crosses the limit is cut there."""
    limit = MAX_FALSE_POSITIVE_RATE
    width = np.diff(false_positive_rate, axis=0)
    inside = np.diff(np.minimum(false_positive_rate, limit), axis=0)
    rise = np.diff(true_positive_rate, axis=0) * inside / np.maximum(width, _EPSILON)
    area = (inside * (true_positive_rate[:-1] + rise / 2)).sum(axis=0)
    chance = limit**2 / 2
    return (1 + (area - chance) / (limit - chance)) / 2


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


def _checked(anomalous: ArrayLike, scores: ArrayLike) -> tuple[Flags, Floats]:
    labels, values = np.asarray(anomalous, dtype=bool), np.asarray(scores, dtype=np.float64)
    if labels.ndim != 1 or labels.shape != values.shape or not np.isfinite(values).all():
        raise ValueError("each label needs one finite score")
    if np.count_nonzero(labels) in (0, len(labels)):
        raise ValueError("an ROC curve needs both normal and anomalous clips")
    return labels, values
