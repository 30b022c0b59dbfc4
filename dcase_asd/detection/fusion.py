"""Several fitted models whose scores are combined."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dcase_asd.challenge.editions import Section
from dcase_asd.data.dataset import Dataset
from dcase_asd.detection.arrays import add_prefix
from dcase_asd.detection.detector import Detector
from dcase_asd.detection.earned_weights import earned_share
from dcase_asd.detection.plan import ModelPlan
from dcase_asd.detection.recipe.schema import Ensemble
from dcase_asd.detection.records import FusionRecord, SectionScales
from dcase_asd.detection.scales import FusionRule, Scale, fuse_scores
from dcase_asd.detection.scorers.base import Scores
from dcase_asd.detection.table import HeldOutScore
from dcase_asd.detection.thresholds import calibrate, normal_scores
from dcase_asd.networks.specs import State


@dataclass(frozen=True)
class Fusion:
    record: FusionRecord
    members: Sequence["Detector | Fusion"]

    @cached_property
    def arrays(self) -> State:
        prefixed = [add_prefix(f"member{number}", member.arrays) for number, member in enumerate(self.members)]
        return {name: array for arrays in prefixed for name, array in arrays.items()}

    def members_for(self, section: Section) -> list["Detector | Fusion"]:
        return [member for member in self.members if section in member.record.thresholds]

    def detectors_for(self, section: Section) -> list[Detector]:
        return [detector for member in self.members_for(section) for detector in member.detectors_for(section)]

    def score(self, section: Section, member_scores: Sequence[Scores]) -> Scores:
        """:param member_scores: the clips' scores under each of `members_for(section)`."""
        scales = next(one.scales for one in self.record.scales if Section.of(one) == section)
        return fuse_scores(member_scores, scales, self.record.rule)


Model = Detector | Fusion


class MemberScores(NamedTuple):
    name: str
    held_out: Sequence[HeldOutScore]
    weight: float


def scales_of(members: Sequence[MemberScores], section: Section) -> SectionScales:
    scales = (
        Scale.of(f"{m.name} for {section.machine}", normal_scores(m.held_out, section), m.weight) for m in members
    )
    return SectionScales(machine=section.machine, section=section.number, scales=tuple(scales))


def fused_held_out(members: Sequence[MemberScores], scales: SectionScales, rule: FusionRule) -> list[HeldOutScore]:
    """The fused scores of the section's clips that every member held out."""
    by_name: list[Mapping[str, HeldOutScore]] = [
        {clip.name: clip for clip in member.held_out if (clip.machine, clip.section) == Section.of(scales)}
        for member in members
    ]
    names = sorted(set.intersection(*map(set, by_name)))
    scores = fuse_scores([np.array([clips[name].score for name in names]) for clips in by_name], scales.scales, rule)
    return [
        by_name[0][name].model_copy(
            update={"score": score, "for_target_only": any(clips[name].for_target_only for clips in by_name)}
        )
        for name, score in zip(names, scores.tolist(), strict=True)
    ]


def fit_fusion(recipe: Ensemble, plan: ModelPlan, members: Sequence[Detector], dataset: Dataset, seed: int) -> Fusion:
    scales: list[SectionScales] = []
    held_out: list[HeldOutScore] = []
    parameters = 0
    share = earned_share if recipe.weights == "earned" else lambda _: 1.0
    for section in plan.sections:
        own = [(one, member) for one, member in zip(plan.detectors, members, strict=True) if section in one.sections]
        scores = [
            MemberScores(one.recipe.name, member.record.held_out, one.weight * share(member.record))
            for one, member in own
        ]
        scales.append(scales_of(scores, section))
        held_out += fused_held_out(scores, scales[-1], recipe.fusion)
        parameters = max(parameters, sum(member.record.parameters for _, member in own))
    record = FusionRecord(
        edition=dataset.edition,
        seed=seed,
        recipe=recipe.model_dump(mode="json"),
        trained_on=plan.scope,
        training_data=dataset.training_fingerprint(plan.scope, recipe.inputs(dataset.edition)),
        versions={library: number for member in members for library, number in member.record.versions.items()},
        parameters=parameters,
        held_out=tuple(held_out),
        calibrations=calibrate(recipe.threshold, held_out, plan.sections),
        rule=recipe.fusion,
        scales=tuple(scales),
        members=tuple(member.record for member in members),
    )
    return Fusion(record, members)
