"""The clips that the page shows one by one, with their captions."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dcase_asd.challenge.editions import Part, Section
from dcase_asd.data.dataset import Dataset
from dcase_asd.evaluation.report.judged import JudgedFile
from dcase_asd.evaluation.report.media import Sound


class Mistake(NamedTuple):
    file: JudgedFile
    clip: int  # its position in the file
    outranked: float  # the share of the file's clips of the other label that lie on the wrong side of it
    depth: float  # how far it lies from the file's mean score, towards the wrong side, in standard deviations


class Example(NamedTuple):
    heading: str
    style: str  # a CSS class
    name: str
    score: str  # with the clip's own threshold
    remark: str
    sound: Sound | None  # None for outside systems and stored embeddings


def example_rows(files: Sequence[JudgedFile], count: int, dataset: Dataset | None, part: Part) -> list[list[Example]]:
    """A row for each of the worst misses, with an ordinary clip beside it, and one row of the worst false alarms."""

    def example(file: JudgedFile, clip: int, heading: str, style: str, remark: str) -> Example:
        name = file.clips.names[clip]
        sound = _sound(dataset, part, file, name) if dataset else None
        return Example(heading, style, name, _score_text(file, clip), remark, sound)

    def of_mistake(mistake: Mistake) -> Example:
        return example(mistake.file, mistake.clip, *_caption(mistake))

    rows = []
    for miss in worst_mistakes(files, True, count):
        rows.append([of_mistake(miss)])
        if (clip := miss.file.ordinary_normal_clip(miss.file.domain(miss.clip))) is not None:
            rows[-1].append(example(miss.file, clip, "Ordinary normal clip", "ordinary", "from the same section"))
    if false_alarms := worst_mistakes(files, False, count):
        rows.append(list(map(of_mistake, false_alarms)))
    return rows


def _caption(mistake: Mistake) -> tuple[str, str, str]:
    """The heading, its style and the remark. Only a decision can be a miss or a false alarm."""
    clips = mistake.file.clips
    others = int((clips.anomalous != clips.anomalous[mistake.clip]).sum())
    count = round(mistake.outranked * others)
    style = "anomalous" if clips.anomalous[mistake.clip] else "normal"
    if cause := mistake.file.no_verdict.get(clips.names[mistake.clip]):
        return f"{style.capitalize()} clip without a verdict", style, cause
    if style == "anomalous":
        heading = "Fault with a low score" if clips.decisions is None else "Missed fault"
        return (
            heading,
            style,
            (
                f"below {count} of the {others} normal clips"
                if count
                else "no normal clip scores higher, but it raised no alarm"
            ),
        )
    heading = "Normal clip with a high score" if clips.decisions is None else "False alarm"
    return (
        heading,
        style,
        (
            f"above {count} of the {others} anomalous clips"
            if count
            else "no anomalous clip scores lower, but it raised an alarm"
        ),
    )


def _score_text(file: JudgedFile, clip: int) -> str:
    score, threshold = float(file.clips.scores[clip]), file.threshold_value(clip)
    if threshold is None:
        return f"score {score:.7g}"
    digits = next((digits for digits in range(4, 10) if f"{score:.{digits}g}" != f"{threshold:.{digits}g}"), 4)
    whose = f"{domain} threshold" if (domain := file.threshold_domain(clip)) else "threshold"
    return f"score {score:.{digits}g}, {whose} {threshold:.{digits}g}"


def _sound(dataset: Dataset, part: Part, file: JudgedFile, name: str) -> Sound | None:
    clip = next(clip for clip in dataset.test_clips(part)[file.clips.group] if clip.name == name)
    if not dataset.has_audio:
        return None
    segment = dataset.segment(clip)
    return Sound(Section.of(clip), segment.file, segment.start, segment.stop)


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
