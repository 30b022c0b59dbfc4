"""Several fitted detectors whose scores are combined."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dcase_asd.challenge.editions import Section
from dcase_asd.data.dataset import Dataset, clips_fingerprint
from dcase_asd.detectors.arrays import add_prefix
from dcase_asd.detectors.calibration import calibrate, normal_scores
from dcase_asd.detectors.detector import Detector
from dcase_asd.detectors.plan import ModelPlan
from dcase_asd.detectors.records import FusionRecord, HeldOutScore
from dcase_asd.recipe.schema import Ensemble
from dcase_asd.scoring.base import Scores, State
from dcase_asd.scoring.fusion import MemberScores, fuse_scores


@dataclass(frozen=True)
class Fusion:
    record: FusionRecord
    recipe: Ensemble
    members: Sequence[Detector]

    @cached_property
    def arrays(self) -> State:
        prefixed = [add_prefix(f"member{number}", member.arrays) for number, member in enumerate(self.members)]
        return {name: array for arrays in prefixed for name, array in arrays.items()}

    def detectors_for(self, section: Section) -> list[Detector]:
        """One detector for each of the recipe's members and seeds."""
        return [member for member in self.members if section in member.record.thresholds]

    def score(self, section: Section, member_scores: Sequence[Scores]) -> Scores:
        """:param member_scores: the clips' scores under each of `detectors_for(section)`."""
        weights = [member.weight for member, _ in self.recipe.runs(0)]
        members = [
            MemberScores(
                f"{member.recipe.name} for {section.machine}",
                scores,
                np.array(normal_scores(member.record.held_out, section)),
                weight,
            )
            for member, scores, weight in zip(self.detectors_for(section), member_scores, weights, strict=True)
        ]
        return fuse_scores(members, self.recipe.fusion)


Model = Detector | Fusion


def fit_fusion(recipe: Ensemble, plan: ModelPlan, members: Sequence[Detector], dataset: Dataset, seed: int) -> Fusion:
    """The threshold comes from the fused scores of the clips that every member held out."""
    record = FusionRecord(
        edition=dataset.edition,
        seed=seed,
        recipe=recipe.model_dump(mode="json"),
        trained_on=plan.scope,
        training_data=clips_fingerprint(dataset.training_clips(plan.scope)),
        versions={library: number for member in members for library, number in member.record.versions.items()},
        parameters=0,
        held_out=(),
        calibrations=(),
        members=tuple(member.record for member in members),
    )
    fusion = Fusion(record, recipe, members)
    held_out = tuple(score for section in plan.sections for score in _fused_held_out(fusion, section))
    results = {
        "parameters": max(sum(one.record.parameters for one in fusion.detectors_for(s)) for s in plan.sections),
        "held_out": held_out,
        "calibrations": calibrate(recipe.threshold, held_out, plan.sections),
    }
    return replace(fusion, record=record.model_copy(update=results))


def _fused_held_out(fusion: Fusion, section: Section) -> list[HeldOutScore]:
    by_name = [
        {clip.name: clip for clip in member.record.held_out if Section.of(clip) == section}
        for member in fusion.detectors_for(section)
    ]
    names = sorted(set.intersection(*map(set, by_name)))
    scores = fusion.score(section, [np.array([clips[name].score for name in names]) for clips in by_name])
    return [
        by_name[0][name].model_copy(
            update={"score": score, "for_target_only": any(clips[name].for_target_only for clips in by_name)}
        )
        for name, score in zip(names, scores.tolist(), strict=True)
    ]
