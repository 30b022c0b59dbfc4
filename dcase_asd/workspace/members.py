"""The members of a fusion that are not trained with it: runs of the workspace, and score files from outside."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from dcase_asd.challenge.editions import PARTS, Edition, Group, Section
from dcase_asd.challenge.ground_truth import clip_key, under_true_names
from dcase_asd.challenge.locations import files_in
from dcase_asd.challenge.names import held_out_file_name
from dcase_asd.challenge.score_files import read_scores
from dcase_asd.challenge.system_files import find_runs
from dcase_asd.data.dataset import Dataset, Scope
from dcase_asd.detection.records import AnyRecord, LinkedModel
from dcase_asd.detection.table import HeldOutScore, Row, ScoreTable
from dcase_asd.support.errors import UserError, listing
from dcase_asd.support.files import fingerprint

if TYPE_CHECKING:
    from dcase_asd.workspace.run import Run, SavedModel


@dataclass(frozen=True)
class RunMember:
    run: "Run"
    weight: float

    @property
    def name(self) -> str:
        return self.run.name

    @cached_property
    def states(self) -> dict[Section, str]:
        """While a section's stays the same, so do the member's scores of the same clips."""
        return {section: model.digest for section, model in self._models.items()}

    @cached_property
    def groups(self) -> set[Group]:
        """Whose scores are up to date."""
        return {group for part in PARTS for group in self.run.files(part).scores}

    @cached_property
    def scopes(self) -> dict[Section, Scope]:
        """For each section that it has trained and scored in full."""
        lacking = {Section.of(group) for _, group in self.run.dataset.score_files() if group not in self.groups}
        return {section: model.scope for section, model in self._models.items() if section not in lacking}

    @cached_property
    def records(self) -> dict[Section, AnyRecord]:
        return self.run.records()

    @cached_property
    def table(self) -> ScoreTable:
        test = {g: self.run.rows(part, g) for part, g in self.run.dataset.score_files() if g in self.groups}
        return ScoreTable(test, {section: record.held_out for section, record in self.records.items()})

    def links(self, sections: Sequence[Section], folder: Path) -> list[LinkedModel]:
        models = dict.fromkeys(self._models[section] for section in sections)
        return [LinkedModel(path=os.path.relpath(model.path, folder), digest=model.digest) for model in models]

    def check_held_out(self, section: Section) -> None:
        if not self.table.held_out[section]:
            raise UserError(f"{self.name} was standardised on test clips, so a fusion of it needs --standardise test.")

    @cached_property
    def _models(self) -> dict[Section, "SavedModel"]:
        return self.run.current_models()


@dataclass(frozen=True)
class OutsideMember:
    path: Path
    dataset: Dataset
    weight: float
    records: Mapping[Section, AnyRecord] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.path.name

    @cached_property
    def states(self) -> dict[Section, str]:
        test, held_out = self._files
        return {
            section: fingerprint({str(g): test[g] for g in test if Section.of(g) == section}, held_out.get(section))
            for section in self.scopes
        }

    @property
    def groups(self) -> set[Group]:
        return set(self._files[0])

    @cached_property
    def scopes(self) -> dict[Section, Scope]:
        return {Section.of(group): Scope(group.machine) for group in self.groups}

    @cached_property
    def table(self) -> ScoreTable:
        test = {g: {name: Row(score, g.domain) for name, score in own.items()} for g, own in self._files[0].items()}
        return ScoreTable(test, {section: self._held_out(section) for section in self.scopes})

    def links(self, sections: Sequence[Section], folder: Path) -> list[LinkedModel]:
        return [LinkedModel(path=None, digest=fingerprint([self.states[section] for section in sections]))]

    def check_held_out(self, section: Section) -> None:
        """Nobody has seen how these scores were made, so they must look like those of the normal test clips."""
        file, held_out = held_out_file_name(self.dataset.rules, section), self.table.held_out[section]
        if not held_out:
            raise UserError(
                f"{self.name} has no scores of normal training clips to be standardised on. Add {file} and its like to "
                "its folder, or pass --standardise test, which meta.yaml will then state."
            )
        test = [
            self.table.test[group][clip.name].score
            for part, group in self.dataset.score_files()
            if Section.of(group) == section and group in self.table.test
            for clip in self.dataset.test_clips(part)[group]
            if not clip.anomalous
        ]
        normal = [clip.score for clip in held_out]
        if test and not _may_be_of_one_kind(normal, test):
            raise UserError(
                f"{self.path / file}: these scores (median {np.median(normal):.3g}) cannot be of the same kind as the "
                f"test scores (median {np.median(test):.3g}). They must come from the same system, for training clips "
                "that it was not fitted on; errors on the clips that it was fitted on are too low. Without such "
                "scores, pass --standardise test."
            )

    @cached_property
    def _files(self) -> tuple[dict[Group, Mapping[str, float]], dict[Section, Mapping[str, float]]]:
        """The test scores and the held-out ones, by the clips' names."""
        dataset, test = self.dataset, {}
        with ExitStack() as open_zips:
            runs = find_runs([self.path], [cast(Edition, dataset.rules)], open_zips)  # it reads only the sections
            if len({run.files.part for run in runs}) < len(runs):
                raise UserError(f"{self.path} holds several systems: {listing(r.name for r in runs)}. Give one folder.")
            for run in runs:
                for group, file in run.files.scores.items():
                    if clips := dataset.test_clips(run.files.part).get(group):
                        names = dict.fromkeys(clip.name for clip in clips)
                        test[group] = under_true_names(
                            read_scores(file), names, {}, file, f"the data of {dataset.name}"
                        )
            files = {name.name: file for name, file in open_zips.enter_context(files_in(self.path)).items()}
            wanted = {section: held_out_file_name(dataset.rules, section) for section in dataset.sections}
            return test, {section: read_scores(files[name]) for section, name in wanted.items() if name in files}

    def _held_out(self, section: Section) -> list[HeldOutScore]:
        clips = {clip_key(clip.name): clip for clip in self.dataset.training_clips(Scope(*section))}
        rows = {clip_key(name): score for name, score in self._files[1].get(section, {}).items()}
        if others := sorted(rows.keys() - clips.keys()):
            file = self.path / held_out_file_name(self.dataset.rules, section)
            raise UserError(f"{file} must list training clips of its section. These are none: {listing(others, 4)}.")
        return [HeldOutScore.of(clips[name], score) for name, score in rows.items()]


FinishedMember = RunMember | OutsideMember


def _may_be_of_one_kind(held_out: Sequence[float], test: Sequence[float]) -> bool:
    """Many test clips are normal, so the lower test scores lie among the held-out ones, and are spread as they are."""
    (low, high), (lowest, lower, highest) = np.quantile(held_out, [0.1, 0.9]), np.quantile(test, [0.1, 0.4, 0.9])
    by_chance = (high - low) * (10 / min(len(held_out), len(test))) ** 3  # a few scores may lie apart
    return bool(lowest <= high + by_chance and highest >= low - by_chance and 1000 * (high - low) >= lower - lowest)
