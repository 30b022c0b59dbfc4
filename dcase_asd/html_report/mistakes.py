"""The clips that a system gets most wrong."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dcase_asd.challenge.editions import Group
from dcase_asd.evaluation.records import LabelledScores


class Mistake(NamedTuple):
    group: Group
    name: str
    anomalous: bool  # True for a miss, False for a false alarm
    score: float
    outranked: float  # the share of the file's clips of the other label that lie on the wrong side of it
    depth: float  # how far it lies from the file's mean score, towards the wrong side, in standard deviations


def worst_mistakes(files: Sequence[LabelledScores], count: int) -> list[Mistake]:
    """Up to `count` misses and then as many false alarms. Scores of different sections are compared by rank."""
    chosen: list[Mistake] = []
    for anomalous in (True, False):
        mistakes = (mistake for clips in files for mistake in _mistakes(clips, anomalous))
        chosen += sorted(mistakes, key=lambda mistake: (mistake.outranked, mistake.depth), reverse=True)[:count]
    return chosen


def _mistakes(clips: LabelledScores, anomalous: bool) -> Iterator[Mistake]:
    """The clips of one label that were decided wrongly, or without decisions, those that are out of order."""
    wrongness = -clips.scores if anomalous else clips.scores
    others = np.sort(wrongness[clips.anomalous != anomalous])
    outranked = np.searchsorted(others, wrongness) / len(others)
    depth = (wrongness - wrongness.mean()) / (wrongness.std() or 1)
    is_wrong = outranked > 0 if clips.decisions is None else clips.decisions != anomalous
    for index in np.flatnonzero(is_wrong & (clips.anomalous == anomalous)):
        yield Mistake(clips.group, clips.names[index], anomalous, clips.scores[index], outranked[index], depth[index])
