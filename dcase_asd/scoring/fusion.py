"""Combining the scores of several detectors."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from dcase_asd.errors import UserError
from dcase_asd.scoring.base import Scores

FusionRule = Literal["mean", "max", "min"]


class MemberScores(NamedTuple):
    name: str
    scores: Scores  # (clips,), of the clips to be scored
    normal: Scores  # of held-out normal training clips
    weight: float


def fuse_scores(members: Sequence[MemberScores], rule: FusionRule) -> Scores:
    """Standardise each member by its normal scores, and combine them. Only the mean uses the weights."""
    standardised = np.column_stack([_standardised(member) for member in members])  # (clips, members)
    if rule == "mean":
        return np.average(standardised, axis=1, weights=[member.weight for member in members])
    return standardised.max(axis=1) if rule == "max" else standardised.min(axis=1)


def _standardised(member: MemberScores) -> Scores:
    if not member.normal.std() > 0:
        raise UserError(
            f"Cannot standardise {member.name}: its {len(member.normal)} held-out score(s) have no spread. "
            "Add training clips, or raise --set training.held_out=SHARE."
        )
    return (member.scores - member.normal.mean()) / member.normal.std()
