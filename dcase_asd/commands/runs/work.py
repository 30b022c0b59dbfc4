"""From the options of a command that trains or scores to one value with its recipe, its run and its plan."""

import json
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from pathlib import Path

from dcase_asd.challenge.editions import PARTS, Group, Part, Section
from dcase_asd.data.dataset import Clip, Dataset
from dcase_asd.detection.fusion import Model
from dcase_asd.detection.plan import DetectorPlan, ModelPlan, plan_models
from dcase_asd.detection.recipe.loading import RecipeLike
from dcase_asd.detection.recipe.schema import AnyRecipe
from dcase_asd.detection.table import Row
from dcase_asd.detection.training_set import TrainingSet, screen
from dcase_asd.features.stored import StoredEmbeddings
from dcase_asd.support.errors import UserError, listing
from dcase_asd.support.files import AnyPath, as_paths
from dcase_asd.support.plugins.loading import WithPlugins
from dcase_asd.support.progress import SILENT, Progress
from dcase_asd.workspace.cache import Cache
from dcase_asd.workspace.clips import ClipStages
from dcase_asd.workspace.definitions import Definition
from dcase_asd.workspace.lookup import Lookup
from dcase_asd.workspace.members import RunMember
from dcase_asd.workspace.run import Run
from dcase_asd.workspace.store import Workspace, WorkspaceLike


@dataclass(frozen=True)
class Request(WithPlugins):
    recipe: RecipeLike | None = None  # a built-in name, a YAML file or its values, or a system in the workspace
    year: int | str | None = None
    _: KW_ONLY
    machines: Sequence[str] = ()
    seed: int | None = None  # by default 0, or that of the only trained run
    epochs: int | None = None
    labels: AnyPath | None = None  # a table of labels for training clips
    settings: Sequence[str] = ()  # such as "training.batch_size=64"
    device: str = "auto"
    workspace: WorkspaceLike = None
    progress: Progress = SILENT

    @cached_property
    def store(self) -> Workspace:
        return Workspace(self.workspace)

    def refreshed_dataset(self) -> Dataset:
        return self.store.refreshed_dataset(self.year, self.progress)

    def lookup(self, dataset: Dataset) -> Lookup:
        settings = [*self.settings, *short_settings(self.epochs, as_paths(self.labels or ()))]
        return Lookup(self.store, dataset, self.recipe, settings, self.seed, self.progress)


def short_settings(epochs: int | None, labels: Sequence[Path]) -> list[str]:
    """What `--epochs` and `--labels` stand for."""
    settings = [] if epochs is None else [f"training.epochs={epochs}"]
    return settings + [f"labels={json.dumps(str(file), ensure_ascii=False)}" for file in labels]


@dataclass(frozen=True)
class Work:
    request: Request
    recipe: AnyRecipe
    run: Run
    machines: list[str]

    @classmethod
    def of(cls, request: Request, dataset: Dataset, definition: Definition, seed: int, machines: list[str]) -> "Work":
        """It scans the folders of embeddings that the system reads."""
        system, recipe = definition
        needed = machines if recipe.inputs(dataset.rules).folders else ()
        dataset = request.store.with_embeddings(dataset, system.inputs, needed, request.progress)
        return cls(request, recipe, request.store.run(dataset, system, seed), machines)

    def stored(self, lookup: Lookup) -> "Work":
        """The same work, once its system is in the workspace."""
        system, recipe = lookup.stored_definition()
        return replace(self, recipe=recipe, run=self.request.store.run(self.run.dataset, system, self.run.seed))

    @cached_property
    def plan(self) -> list[ModelPlan]:
        """The models that score these machine types."""
        run = self.run
        run.require_members()
        for member in (member.run for member in run.members if isinstance(member, RunMember)):
            stale = {group.machine for part in PARTS for group in member.files(part).stale}
            if machines := sorted(stale.intersection(self.machines)):
                raise UserError(
                    f"{member.name} has out-of-date scores for {listing(machines)}. Run: {member.command('run')}"
                )
        plan = plan_models(self.recipe, run.dataset, self.machines, run.seed, [one.scopes for one in run.members])
        if not plan:
            steps = [one.run.command("run") for one in run.members if isinstance(one, RunMember) and not one.scopes]
            raise UserError(
                f"No score file of {listing(self.machines)} is common to {listing(one.name for one in run.members)}. "
                + (f"Run: {steps[0]}" if steps else "Score them first.")
            )
        return plan

    @cached_property
    def score_files(self) -> list[tuple[Part, Group]]:
        """Those of these machine types, as far as the members of a fusion have them."""
        wanted = [(part, group) for part, group in self.run.dataset.score_files() if group.machine in self.machines]
        common = [(part, group) for part, group in wanted if all(group in one.groups for one in self.run.members)]
        planned = {section for model in self.plan for section in model.sections}
        common = [(part, group) for part, group in common if Section.of(group) in planned]
        if lacking := sorted({group.machine for _, group in set(wanted).difference(common)}):
            self.request.progress.note(
                f"Not every member has all scores for {listing(lacking)}; those files are left out."
            )
        return common

    @cached_property
    def cache(self) -> Cache:
        return self.request.store.cache(self.request.progress)

    @cached_property
    def stages(self) -> ClipStages:
        return ClipStages(self.request.device, self.request.progress, self.cache, self.run.dataset)

    def rows(self, model: Model, clips: Sequence[Clip], finished: Sequence[Sequence[Row]] = ()) -> list[Row]:
        dataset = self.run.dataset
        return self.stages.rows(model, list(map(dataset.segment, clips)), list(map(dataset.group_of, clips)), finished)

    def training_set(self, plan: DetectorPlan) -> TrainingSet:
        """The first call for a plan listens to its clips, or finds their profiles in the cache."""
        if plan not in self._training_sets:
            dataset, features = self.run.dataset, plan.recipe.features
            segments = [dataset.segment(clip) for clip in plan.clips]
            if isinstance(features, StoredEmbeddings):
                features.require_bands(segments, self.stages.features(features, segments))
            self._training_sets[plan] = screen(plan, dataset, self.stages.profiles(features, segments))
        return self._training_sets[plan]

    @cached_property
    def _training_sets(self) -> dict[DetectorPlan, TrainingSet]:
        return {}


def work_without_training(request: Request, dataset: Dataset) -> tuple[Work, Lookup]:
    """For the trained run that is meant, or else for a new one whose system is not stored yet."""
    lookup, machines = request.lookup(dataset), dataset.choose_machines(request.machines)
    if (run := lookup.closest_run if lookup.name or lookup.settings else lookup.trained_run()) is None:
        return Work.of(request, dataset, lookup.definition, lookup.seed or 0, machines), lookup
    if not (request.machines or run.system.finished_members):
        trained = {section.machine for section in run.saved_models()}
        machines = [machine for machine in machines if machine in trained] or machines
    definition = Definition(run.system, lookup.recipe_of(run.system))
    if run.system.finished_members:  # its description follows theirs
        definition = Lookup(request.store, dataset, f"{run.system.name}.v1").stored_definition()
    return Work.of(request, dataset, definition, run.seed, machines), lookup
