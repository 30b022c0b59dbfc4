"""The clips that a system gets most wrong."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dcase_asd.html_report.judged import JudgedFile


class Mistake(NamedTuple):
    file: JudgedFile
    clip: int  # its position in the file
    outranked: float  # the share of the file's clips of the other label that lie on the wrong side of it
    depth: float  # how far it lies from the file's mean score, towards the wrong side, in standard deviations


def worst_mistakes(files: Sequence[JudgedFile], anomalous: bool, count: int) -> list[Mistake]:
    """Up to `count` misses, or false alarms. Scores of different sections are compared by rank."""
    mistakes = (mistake for file in files for mistake in _mistakes(file, anomalous))
    return sorted(mistakes, key=lambda mistake: (mistake.outranked, mistake.depth), reverse=True)[:count]


def _mistakes(file: JudgedFile, anomalous: bool) -> Iterator[Mistake]:
    """The clips of one label that were decided wrongly, or without decisions, those that are out of order."""
    clips = file.clips
    wrongness = -clips.scores if anomalous else clips.scores
    others = np.sort(wrongness[clips.anomalous != anomalous])
    outranked = np.searchsorted(others, wrongness) / len(others)
    depth = (wrongness - wrongness.mean()) / (wrongness.std() or 1)
    is_wrong = outranked > 0 if clips.decisions is None else clips.decisions != anomalous
    for clip in np.flatnonzero(is_wrong & (clips.anomalous == anomalous)).tolist():
        yield Mistake(file, clip, outranked[clip], depth[clip])
