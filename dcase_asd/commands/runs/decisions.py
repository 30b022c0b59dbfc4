"""A decision for every test clip, written as the challenge's CSVs."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dcase_asd.challenge.editions import PARTS, Domain, Section
from dcase_asd.challenge.score_files import decisions_csv
from dcase_asd.data.dataset import Clip
from dcase_asd.detection.thresholds import Decision, Threshold
from dcase_asd.workspace.run import Run


class Alarms(NamedTuple):
    flagged: int
    clips: int


class OtherValue(NamedTuple):
    """What another threshold would flag among the labelled test clips."""

    value: float
    found: Alarms
    false_alarms: Alarms


class Decisions(NamedTuple):
    """The outcome for one section."""

    machine: str
    section: int
    threshold: Threshold
    flagged: int
    test_clips: int
    false_alarms: dict[Domain | None, Alarms]  # among the test clips that are labelled normal, by their true domain
    not_judged: dict[str, str]  # the cause, by clip name. An edition's clips get a decision all the same
    other_values: Sequence[OtherValue] = ()


def write_decisions(run: Run, machines: Sequence[str]) -> list[Decisions]:
    """Write the decision files that are missing or out of date. The caller holds the run's lock."""
    models = run.current_models()
    thresholds = {section: one for section, one in run.thresholds().items() if section.machine in machines}
    decided: dict[Section, dict[Clip, Decision]] = {section: {} for section in thresholds}
    for part in PARTS:
        files = run.files(part)
        for group in files.scores:
            if (section := Section.of(group)) in thresholds:
                decisions = run.decisions(part, group, thresholds[section])
                verdicts = {name: one.anomalous for name, one in decisions.items() if one.anomalous is not None}
                if verdicts and group not in files.decisions:
                    run.save_decisions(part, group, models[section], decisions_csv(verdicts))
                decided[section] |= {clip: decisions[clip.name] for clip in run.dataset.test_clips(part)[group]}
    return [_outcome(section, thresholds[section], decided[section]) for section in sorted(decided)]


def _outcome(section: Section, threshold: Threshold, decisions: Mapping[Clip, Decision]) -> Decisions:
    verdicts = {clip: one.anomalous for clip, one in decisions.items() if one.anomalous is not None}
    normal: dict[Domain | None, list[bool]] = {}
    for clip, flagged in verdicts.items():
        if clip.anomalous is False:
            normal.setdefault(clip.domain, []).append(flagged)
    false_alarms = {domain: Alarms(sum(flags), len(flags)) for domain, flags in normal.items()}
    not_judged = {clip.name: one.cause for clip, one in decisions.items() if one.cause}
    scores = [[decisions[clip].score for clip in verdicts if clip.anomalous is label] for label in (True, False)]
    others = _other_values(*scores) if all(scores) else []
    return Decisions(*section, threshold, sum(verdicts.values()), len(verdicts), false_alarms, not_judged, others)


def _other_values(faulty: Sequence[float], normal: Sequence[float]) -> list[OtherValue]:
    """From one that finds every fault to one that raises no false alarm, each in few digits."""
    levels = np.unique([*faulty, *normal])
    step = (np.ptp(levels) or 1) / 100
    between = np.r_[levels[0] - step, (levels[:-1] + levels[1:]) / 2, levels[-1] + step]
    anchors = np.quantile(normal, [0.5, 0.8, 0.9, 0.95, 1], method="higher")
    places = np.unique([np.searchsorted(levels, min(faulty)), *(np.searchsorted(levels, anchors) + 1)])
    values = [
        round(float(between[at]), 1 - math.floor(math.log10(np.abs(levels - between[at]).min() or 1))) for at in places
    ]
    return [
        OtherValue(value, *(Alarms(sum(score > value for score in own), len(own)) for own in (faulty, normal)))
        for value in values
    ]
