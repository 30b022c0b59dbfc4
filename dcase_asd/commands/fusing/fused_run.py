"""Fusing the members' scores section by section, and saving them as a run."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version

import numpy as np

from dcase_asd.challenge.editions import PARTS, Group, Section
from dcase_asd.challenge.names import held_out_file_name
from dcase_asd.challenge.score_files import scores_csv
from dcase_asd.commands.fusing.members import Member
from dcase_asd.data.dataset import Dataset, Scope
from dcase_asd.detection.fusion import MemberScores, fused_held_out, scales_of
from dcase_asd.detection.plan import fusion_scope
from dcase_asd.detection.records import FusionRecord, LinkedModel, SectionScales
from dcase_asd.detection.scales import Scale, fuse_scores
from dcase_asd.detection.scorers.base import Scores
from dcase_asd.detection.table import HeldOutScore
from dcase_asd.detection.thresholds import Calibration, Threshold, calibrate
from dcase_asd.support.errors import UserError
from dcase_asd.support.files import fingerprint
from dcase_asd.workspace.model_file import model_bytes
from dcase_asd.workspace.records import ClipNotes, FusedSystem, ModelStamp
from dcase_asd.workspace.run import Run


@dataclass(frozen=True)
class FusedScores:
    dataset: Dataset
    members: Sequence[Member]
    fused: FusedSystem

    @cached_property
    def groups(self) -> dict[Group, list[str]]:
        """The score files that every member has, with their clips' names."""
        return {
            group: sorted(clip.name for clip in clips)
            for part in PARTS
            for group, clips in self.dataset.test_clips(part).items()
            if all(group in member.scores for member in self.members)
        }

    @cached_property
    def scales(self) -> dict[Section, SectionScales]:
        return {section: self._scales(section) for section in sorted(set(map(Section.of, self.groups)))}

    def member_scores(self, group: Group) -> list[Scores]:
        return [np.array([member.scores[group][name] for name in self.groups[group]]) for member in self.members]

    def scores(self, group: Group) -> Scores:
        return fuse_scores(self.member_scores(group), self.scales[Section.of(group)].scales, "mean")

    def records(self, run: Run) -> list[FusionRecord]:
        scopes = [model.scope for member in self.members for model in member.models.values()]
        by_scope: dict[Scope, list[Section]] = {}
        for section in self.scales:
            by_scope.setdefault(fusion_scope(scopes, section, self.dataset.edition), []).append(section)
        return [self._record(run, scope, sections) for scope, sections in by_scope.items()]

    def save(self, run: Run, records: Sequence[FusionRecord]) -> None:
        for record in records:
            scores_key = fingerprint([one.scales for one in record.scales], [one.digest for one in record.linked])
            stamp = ModelStamp(scope=record.trained_on, sections=tuple(record.thresholds), scores_key=scores_key)
            run.save_model(model_bytes(record, {}), stamp)
        models = run.current_models()
        for part in PARTS:
            for group in self.groups.keys() & self.dataset.test_clips(part).keys():
                content = scores_csv(dict(zip(self.groups[group], self.scores(group).tolist(), strict=True)))
                run.save_scores(part, group, models[Section.of(group)], content, self._notes(group))

    def _held_out(self, section: Section) -> list[MemberScores]:
        for member in self.members:
            if not member.held_out.get(section):
                raise UserError(
                    f"{member.name} has no scores of normal training clips to be standardised on. Add "
                    f"{held_out_file_name(self.dataset.edition, section)} and its like to its folder, or pass "
                    "--standardise test, which meta.yaml will then state."
                )
        return [
            MemberScores(m.name, m.held_out[section], w) for m, w in zip(self.members, self.fused.weights, strict=True)
        ]

    def _scales(self, section: Section) -> SectionScales:
        if self.fused.standardise == "training":
            return scales_of(self._held_out(section), section)
        by_member = np.hstack([self.member_scores(group) for group in self.groups if Section.of(group) == section])
        scales = map(Scale.of, (member.name for member in self.members), by_member.tolist(), self.fused.weights)
        return SectionScales(machine=section.machine, section=section.number, scales=tuple(scales))

    def _record(self, run: Run, scope: Scope, sections: Sequence[Section]) -> FusionRecord:
        held_out: list[HeldOutScore] = []
        if self.fused.standardise == "training":
            for section in sections:
                if not (own := fused_held_out(self._held_out(section), self.scales[section], "mean")):
                    raise UserError(
                        f"The members share no held-out clip of {self.dataset.edition.section_name(section)}, so "
                        "there is no threshold. An outside system should give a held-out score for every training clip."
                    )
                held_out += own
            # Only a detector can tell a hidden domain from a clip's sound.
            tells_domains = self.dataset.edition.domains == "known" or any(member.run for member in self.members)
            rule = (
                self.fused.threshold if tells_domains else self.fused.threshold.model_copy(update={"per_domain": False})
            )
            calibrations = calibrate(rule, held_out, sections)
        else:
            calibrations = tuple(map(self._test_median, sections))
        runs = [member for member in self.members if member.run]
        return FusionRecord(
            edition=self.dataset.edition,
            seed=run.seed,
            recipe=run.system.recipe,
            trained_on=scope,
            training_data=self.dataset.training_fingerprint(scope, run.system.inputs),
            versions={"dcase-asd": version("dcase-asd")},
            parameters=max(sum(m.records[m.models[one].scope].parameters for m in runs) for one in sections),
            held_out=tuple(held_out),
            calibrations=calibrations,
            rule="mean",
            scales=tuple(self.scales[section] for section in sections),
            linked=tuple(link for member in self.members for link in self._links(member, run, sections)),
        )

    def _test_median(self, section: Section) -> Calibration:
        scores = np.concatenate([self.scores(group) for group in self.groups if Section.of(group) == section])
        remark = "set on the test clips, of which half are flagged; it promises no false-alarm rate"
        threshold = Threshold(value=float(np.median(scores)), rule="test-median", quantile=0.5, clips=0, remark=remark)
        return Calibration(machine=section.machine, section=section.number, threshold=threshold)

    def _links(self, member: Member, run: Run, sections: Sequence[Section]) -> list[LinkedModel]:
        if member.run is None or self.fused.standardise == "test":
            own: Mapping[str, Mapping[str, float]] = {
                str(group): rows for group, rows in member.scores.items() if Section.of(group) in sections
            }
            return [LinkedModel(path=None, digest=fingerprint(own))]
        models = dict.fromkeys(member.models[section] for section in sections)
        return [LinkedModel(path=os.path.relpath(m.path, run.folder / "models"), digest=m.digest) for m in models]

    def _notes(self, group: Group) -> ClipNotes:
        """The first member that tells the domains apart tells them for all. Any member can withhold a verdict."""
        notes = [member.notes[group] for member in self.members if member.run]
        no_verdict = {name: cause for one in reversed(notes) for name, cause in one.no_verdict.items()}
        target = (
            tuple(self.groups[group]) if group.domain == "target" else next((n.target for n in notes if n.target), ())
        )
        return ClipNotes(target=target, no_verdict=no_verdict)
