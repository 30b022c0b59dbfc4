"""Combining the scores of several detectors."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from dcase_asd.detection.scorers.base import Scores
from dcase_asd.support.errors import UserError

FusionRule = Literal["mean", "max", "min"]


class Scale(NamedTuple):
    """How one member's scores are brought to a common scale, and how much they count there."""

    mean: float
    spread: float
    weight: float

    @classmethod
    def of(cls, name: str, normal: Sequence[float], weight: float) -> "Scale":
        """:param normal: the scores of held-out normal clips."""
        if not (spread := float(np.std(normal))) > 0:
            raise UserError(
                f"Cannot standardise {name}: its {len(normal)} held-out score(s) have no spread. "
                "Add training clips, or raise --set training.held_out=SHARE."
            )
        return cls(float(np.mean(normal)), spread, weight)


def standardised(scores: Sequence[Scores], scales: Sequence[Scale]) -> Scores:
    """Shaped (clips, members)."""
    return np.column_stack([(own - scale.mean) / scale.spread for own, scale in zip(scores, scales, strict=True)])


def fuse_scores(scores: Sequence[Scores], scales: Sequence[Scale], rule: FusionRule) -> Scores:
    """:param scores: each member's, shaped (clips,). Only the mean uses the weights."""
    columns = standardised(scores, scales)
    if rule == "mean":
        return np.average(columns, axis=1, weights=[scale.weight for scale in scales])
    return columns.max(axis=1) if rule == "max" else columns.min(axis=1)
