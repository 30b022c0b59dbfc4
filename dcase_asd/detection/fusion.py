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
from dcase_asd.detection.recipe.schema import NOT_IN_A_MODEL, FusionRecipe, FusionRule
from dcase_asd.detection.records import (
    AnyRecord,
    DetectorRecord,
    FusionRecord,
    LinkedModel,
    ModelRecord,
    Scale,
    SectionScales,
)
from dcase_asd.detection.table import HeldOutScore, Row, ScoreTable, normal_scores
from dcase_asd.detection.thresholds import Calibration, Threshold
from dcase_asd.detection.tuning import tune
from dcase_asd.monitoring.alarm_rule import UsualScores
from dcase_asd.monitoring.usual_sound import Level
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

    def small_change(self, section: Section) -> float:
        """See `Scorer.small_change`."""
        scales = self.record.scales_of(section)
        changes = [
            one.small_change(section) / scale.spread
            for one, scale in zip(self.members_for(section), scales, strict=True)
        ]
        return (
            min(changes)
            if self.record.of_parts
            else float(np.average(changes, weights=[scale.weight for scale in scales]))
        )


Model = Detector | Fusion


class Member(NamedTuple):
    name: str
    weight: float
    table: ScoreTable  # it counts in each section for which `held_out` has an entry, be it empty
    records: Mapping[Section, AnyRecord]  # of its models; outside scores have none
    is_finished: bool = False  # it was not trained for this fusion, so no plan has checked that it can learn


def fused_rows(record: FusionRecord, section: Section, members: Sequence[Sequence[Row]]) -> list[Row]:
    """The first member that tells a clip's domain tells it for all. Any member can withhold a verdict."""
    scales, scores = record.scales_of(section), [[row.score for row in rows] for rows in members]
    by_clip = zip(_standardised(scores, scales), zip(*members, strict=True), strict=True)
    if record.of_parts:
        return [_of_parts(own, rows) for own, rows in by_clip]
    return [
        Row(
            score,
            next((row.domain for row in rows if row.domain), None),
            next((row.no_verdict for row in rows if row.no_verdict), None),
            next((row.unheard for row in rows if row.unheard), None),
            rows[int(own.argmax())].channel,
            _levels(rows),
        )
        for score, (own, rows) in zip(_fused(scores, scales, record.rule).tolist(), by_clip, strict=True)
    ]


def _of_parts(scores: Floats, rows: Sequence[Row]) -> Row:
    """The least normal of the channels and bands that can be judged."""
    judged = [number for number, row in enumerate(rows) if not row.no_verdict]
    worst = max(judged or range(len(rows)), key=scores.__getitem__)
    lost = next((row for row in rows if row.no_verdict), None)
    if not (judged and lost):
        return rows[worst]._replace(
            score=float(scores[worst]), no_verdict=lost and lost.no_verdict, levels=_levels(rows)
        )
    has_channels = len({row.channel for row in rows}) > 1
    cause = f"{lost.no_verdict} (channel {lost.channel})" if has_channels else lost.no_verdict
    return rows[worst]._replace(score=float(scores[worst]), unheard=cause, levels=_levels(rows))


def _levels(rows: Sequence[Row]) -> tuple[Level, ...]:
    """One for each channel."""
    return tuple({level.channel: level for row in reversed(rows) for level in row.levels}.values())


def join_parts(parts: Sequence[Detector]) -> Model:
    """One model from a recipe's detectors for several channels or bands. A fault need only show in one of them.

    Their scores are brought to one median, and each channel's to one spread. Then the highest counts.
    """
    if len(parts) == 1:
        return parts[0]
    first, scales = parts[0].record, {}
    for section in first.thresholds:
        normal = [normal_scores(one.record.held_out, section) for one in parts]
        usual = [UsualScores.of(own, one.small_change(section)) for own, one in zip(normal, parts, strict=True)]
        common = max(usual, key=lambda one: one.spread)
        channels = [one.features.channel for one in parts]
        # A nearly empty band is very steady, and would blow up each odd moment that reaches into it.
        widest = [max(one.spread for one, own in zip(usual, channels, strict=True) if own == c) for c in channels]
        ratios = [spread / common.spread if spread else 1.0 for spread in widest]
        # A steadier part is set lower by what it lacks in spread, or it would cut off the lower half of the scores.
        lacks = [wide - UsualScores.of(own).spread for wide, own in zip(widest, normal, strict=True)]
        scales[section] = [
            Scale(one.median + lack - common.median * ratio, ratio, 1.0)
            for one, lack, ratio in zip(usual, lacks, ratios, strict=True)
        ]
    members = [
        Member(one.recipe.name, 1.0, ScoreTable({}, dict.fromkeys(scales, one.record.held_out)), {}) for one in parts
    ]
    held_out = [clip for section, own in scales.items() for clip in _fused_held_out(members, section, own, "max")]
    record = FusionRecord(
        **{name: getattr(first, name) for name in ModelRecord.model_fields} | {"held_out": tuple(held_out)},
        rule="max",
        scales=_by_section(scales),
        members=tuple(one.record for one in parts),
        of_parts=True,
    )
    return Fusion(record.with_threshold(parts[0].recipe.threshold, scales), parts)


def _by_section(scales: Mapping[Section, Sequence[Scale]]) -> tuple[SectionScales, ...]:
    return tuple(SectionScales(machine=s.machine, section=s.number, scales=tuple(own)) for s, own in scales.items())


def fit_fusion(
    recipe: FusionRecipe,
    plan: ModelPlan,
    members: Sequence[Member],
    dataset: Dataset,
    seed: int,
    detectors: Sequence[AnyRecord],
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
        recipe=recipe.model_dump(mode="json", exclude={"members": {"__all__": {"recipe": NOT_IN_A_MODEL}}}),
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
        scales=_by_section(scales),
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
