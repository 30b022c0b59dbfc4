"""A score file together with what each of its clips was judged by."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from dcase_asd.challenge.editions import Domain, Part, Section
from dcase_asd.detection.records import AnyRecord
from dcase_asd.detection.thresholds import Decision, Threshold
from dcase_asd.evaluation.records import LabelledScores, RunResult


@dataclass(frozen=True, eq=False)
class JudgedFile:
    """Its methods take a clip's position in `clips`."""

    clips: LabelledScores
    threshold: Threshold | None = None  # None for outside systems, and before the decisions are written
    decisions: Mapping[str, Decision] = field(default_factory=dict)  # by the clips' names

    @cached_property
    def no_verdict(self) -> dict[str, str]:
        """The cause, by the name of each clip without one."""
        return {name: one.cause or "" for name, one in self.decisions.items() if one.anomalous is None}

    def domain(self, clip: int) -> Domain | None:
        """The true domain."""
        return next(domain for domain, inside in self.clips.domains.items() if inside[clip])

    def threshold_domain(self, clip: int) -> Domain | None:
        """Whose threshold judged the clip, if each domain has its own."""
        return self.decisions[self.clips.names[clip]].domain if self.decisions else None

    def threshold_value(self, clip: int) -> float | None:
        decision = self.decisions.get(self.clips.names[clip])
        return decision.threshold if decision and decision.anomalous is not None else None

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
        if result.run is None or clips.decisions is None:
            return JudgedFile(clips)
        threshold = models[Section.of(clips.group)].thresholds[Section.of(clips.group)]
        return JudgedFile(clips, threshold, result.run.decisions(part, clips.group, threshold))

    return [judged(section.clips) for section in result.sections]
