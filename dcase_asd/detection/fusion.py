"""Fusion: from several tables of scores to one. It does not matter whether a detector, a run or files made them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import NamedTuple

import numpy as np

from dcase_asd.challenge.editions import Section
from dcase_asd.challenge.metrics import Floats
from dcase_asd.data.dataset import Clip, Dataset
from dcase_asd.detection.detector import Detector, add_prefix
from dcase_asd.detection.plan import FEWEST_CLIPS_TO_EARN, ModelPlan
from dcase_asd.detection.recipe.schema import FusionRecipe, FusionRule
from dcase_asd.detection.records import AnyRecord, DetectorRecord, FusionRecord, LinkedModel, Scale, SectionScales
from dcase_asd.detection.table import HeldOutScore, Row, ScoreTable, normal_scores
from dcase_asd.detection.thresholds import Calibration, Threshold
from dcase_asd.detection.tuning import tune
from dcase_asd.networks.specs import State
from dcase_asd.support.errors import UserError

_ENOUGH_CLASSES = 8


@dataclass(frozen=True)
class Fusion:
    """A fitted fusion with the models of its members, which can score new clips."""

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


Model = Detector | Fusion


class Member(NamedTuple):
    name: str
    weight: float
    table: ScoreTable  # it counts in each section for which `held_out` has an entry, be it empty
    records: Mapping[Section, AnyRecord]  # of its models; outside scores have none
    is_finished: bool = False  # it was not trained for this fusion, so no plan has checked that it can learn


def fused_rows(record: FusionRecord, section: Section, members: Sequence[Sequence[Row]]) -> list[Row]:
    """The first member that tells a clip's domain tells it for all. Any member can withhold a verdict."""
    scales = next(one.scales for one in record.scales if Section.of(one) == section)
    scores = _fused([[row.score for row in rows] for rows in members], scales, record.rule)
    return [
        Row(
            score,
            next((row.domain for row in rows if row.domain), None),
            next((row.no_verdict for row in rows if row.no_verdict), None),
            rows[0].note,
        )
        for score, *rows in zip(scores.tolist(), *members, strict=True)
    ]


def fit_fusion(
    recipe: FusionRecipe,
    plan: ModelPlan,
    members: Sequence[Member],
    dataset: Dataset,
    seed: int,
    detectors: Sequence[DetectorRecord],
    linked: Sequence[LinkedModel],
) -> FusionRecord:
    """`detectors` and then `linked` are the members' models. Test rows are read only if the recipe asks for that."""
    taking_part = {section: [one for one in members if section in one.table.held_out] for section in plan.sections}
    scales = {section: _scales(recipe, own, section) for section, own in taking_part.items()}
    tuning = None
    if recipe.weights == "tuned":
        weights, tuning = tune(dataset.rules, list(_labelled_files(dataset, taking_part, scales)))
        for section, own in scales.items():
            scales[section] = [scale._replace(weight=weight) for scale, weight in zip(own, weights, strict=True)]
    held_out: list[HeldOutScore] = []
    calibrations = []
    for section, own_members in taking_part.items():
        if recipe.standardise == "test":
            scores = _fused(_test_scores(own_members, section), scales[section], recipe.fusion)
            remark = "set on the test clips, of which half are flagged; it promises no false-alarm rate"
            median = float(np.median(scores))
            threshold = Threshold(value=median, rule="test-median", quantile=0.5, clips=0, remark=remark)
            calibrations.append(Calibration(machine=section.machine, section=section.number, threshold=threshold))
        else:
            held_out += _fused_held_out(own_members, section, scales[section], recipe.fusion)
    record = FusionRecord(
        rules=dataset.rules,
        seed=seed,
        recipe=recipe.model_dump(mode="json"),
        trained_on=plan.scope,
        training_data=dataset.training_fingerprint(plan.scope, recipe.inputs(dataset.rules)),
        versions={library: number for one in detectors for library, number in one.versions.items()}
        | {"dcase-asd": version("dcase-asd")},
        parameters=max(
            sum(one.records[section].parameters for one in own if one.records) for section, own in taking_part.items()
        ),
        held_out=tuple(held_out),
        calibrations=tuple(calibrations),
        rule=recipe.fusion,
        scales=tuple(
            SectionScales(machine=s.machine, section=s.number, scales=tuple(own)) for s, own in scales.items()
        ),
        members=tuple(detectors),
        linked=tuple(linked),
        tuning=tuning,
    )
    return record.with_threshold(recipe.threshold, plan.sections)


def scale_of(name: str, normal: Sequence[float], weight: float) -> Scale:
    if not (spread := float(np.std(normal))) > 0:
        raise UserError(
            f"Cannot standardise {name}: its {len(normal)} held-out score(s) have no spread. "
            "Add training clips, or raise --set training.held_out=SHARE."
        )
    return Scale(float(np.mean(normal)), spread, weight)


def _scales(recipe: FusionRecipe, members: Sequence[Member], section: Section) -> list[Scale]:
    if recipe.standardise == "test":
        normal = _test_scores(members, section)
    else:
        normal = [normal_scores(member.table.held_out[section], section) for member in members]
    weights = [one.weight * (_earned_share(one, section) if recipe.weights == "earned" else 1.0) for one in members]
    if not sum(weights) > 0:
        raise UserError(f"No member of {recipe.name} earns a weight for {section.machine}. Add one without a network.")
    return list(map(scale_of, (f"{member.name} for {section.machine}" for member in members), normal, weights))


def _earned_share(member: Member, section: Section) -> float:
    """From 0 to 1. A network earns its weight by telling many classes apart, in clips that it has not seen."""
    record = member.records.get(section)
    if not (isinstance(record, DetectorRecord) and record.history):
        return 1.0
    if member.is_finished and sum(Section.of(clip) == section for clip in record.clips) < FEWEST_CLIPS_TO_EARN:
        return 0.0
    if len(record.classes) < 2:
        return 1.0
    guessing = math.log(len(record.classes))  # the cross-entropy of a network that knows nothing
    skill = max(0.0, 1 - record.history[-1].validation_loss / guessing)
    return skill * min(1.0, guessing / math.log(_ENOUGH_CLASSES))


def _standardised(scores: Sequence[Sequence[float]], scales: Sequence[Scale]) -> Floats:
    """From each member's scores to (clips, members)."""
    return np.column_stack([(np.array(own) - one.mean) / one.spread for own, one in zip(scores, scales, strict=True)])


def _fused(scores: Sequence[Sequence[float]], scales: Sequence[Scale], rule: FusionRule) -> Floats:
    """Only the mean uses the weights."""
    columns = _standardised(scores, scales)
    if rule == "mean":
        return np.average(columns, axis=1, weights=[scale.weight for scale in scales])
    return columns.max(axis=1) if rule == "max" else columns.min(axis=1)


def _fused_held_out(
    members: Sequence[Member], section: Section, scales: Sequence[Scale], rule: FusionRule
) -> list[HeldOutScore]:
    """The fused scores of the section's clips that every member held out."""
    by_name = [
        {clip.name: clip for clip in member.table.held_out[section] if (clip.machine, clip.section) == section}
        for member in members
    ]
    if not (names := sorted(set.intersection(*map(set, by_name)))):
        raise UserError(
            f"The members share no held-out clip of {section.machine}, section {section.number:02d}, so there is no "
            "threshold. An outside system should give a held-out score for every training clip."
        )
    scores = _fused([[clips[name].score for name in names] for clips in by_name], scales, rule)
    return [
        by_name[0][name].model_copy(
            update={"score": score, "for_target_only": any(clips[name].for_target_only for clips in by_name)}
        )
        for name, score in zip(names, scores.tolist(), strict=True)
    ]


def _test_scores(members: Sequence[Member], section: Section) -> list[list[float]]:
    """Each member's scores of the section's test clips that all of them have."""
    groups = [
        group
        for group in members[0].table.test
        if Section.of(group) == section and all(group in member.table.test for member in members)
    ]
    if not groups:
        raise UserError(f"{section.machine} has no test clips in section {section.number:02d} to standardise on.")
    return [[row.score for group in groups for _, row in sorted(one.table.test[group].items())] for one in members]


def _labelled_files(
    dataset: Dataset, members: Mapping[Section, Sequence[Member]], scales: Mapping[Section, Sequence[Scale]]
) -> Iterator[tuple[list[Clip], Floats]]:
    for group, clips in dataset.test_clips("dev").items():
        tables = [member.table.test for member in members.get(Section.of(group), ())]
        if tables and all(group in table for table in tables):
            known = [clip for clip in clips if clip.anomalous is not None]
            scores = [[table[group][clip.name].score for clip in known] for table in tables]
            yield known, _standardised(scores, scales[Section.of(group)])
