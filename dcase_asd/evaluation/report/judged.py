"""A score file together with what each of its clips was judged by."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from dcase_asd.challenge.editions import Domain, Part, Section
from dcase_asd.detection.records import AnyRecord
from dcase_asd.detection.thresholds import Threshold
from dcase_asd.evaluation.records import LabelledScores, RunResult


@dataclass(frozen=True, eq=False)
class JudgedFile:
    """Its methods take a clip's position in `clips`."""

    clips: LabelledScores
    threshold: Threshold | None = None  # None for outside systems, and before the decisions are written
    taken_for_target: frozenset[str] = frozenset()  # clips by name
    no_verdict: Mapping[str, str] = field(default_factory=dict)  # the cause, by the name of each clip without one

    def domain(self, clip: int) -> Domain | None:
        """The true domain."""
        return next(domain for domain, inside in self.clips.domains.items() if inside[clip])

    def threshold_domain(self, clip: int) -> Domain | None:
        """Whose threshold judged the clip, if each domain has its own."""
        if self.threshold is None or self.threshold.target is None:
            return None
        return "target" if self.clips.names[clip] in self.taken_for_target else "source"

    def threshold_value(self, clip: int) -> float | None:
        if self.threshold is None or self.clips.names[clip] in self.no_verdict:
            return None
        return self.threshold.of_domain(self.threshold_domain(clip)).value

    def ordinary_normal_clip(self, domain: Domain | None) -> int | None:
        """The normal clip with the median score among those that raised no alarm, if possible of this domain."""
        clips = self.clips
        usable = ~clips.anomalous & np.array([name not in self.no_verdict for name in clips.names])
        if clips.decisions is not None:
            usable &= ~clips.decisions
        for chosen in (usable & clips.domains[domain], usable):
            if len(positions := np.flatnonzero(chosen)):
                return int(positions[np.argsort(clips.scores[positions])[(len(positions) - 1) // 2]])
        return None


def judged_files(result: RunResult, part: Part, models: Mapping[Section, AnyRecord]) -> list[JudgedFile]:
    def judged(clips: LabelledScores) -> JudgedFile:
        if result.run is None:
            return JudgedFile(clips)
        section, notes = Section.of(clips.group), result.run.clip_notes(part, clips.group)
        threshold = None if clips.decisions is None else models[section].thresholds[section]
        withheld = {} if result.run.dataset.edition.is_challenge else notes.no_verdict  # an edition decides every clip
        return JudgedFile(clips, threshold, frozenset(notes.target), withheld)

    return [judged(section.clips) for section in result.sections]
