"""The first stage: from a request to one typed value with the recipe, its run and its plan."""

from dataclasses import dataclass, replace
from functools import cached_property

from dcase_asd.commands.runs.request import Request
from dcase_asd.data.dataset import Dataset
from dcase_asd.detection.plan import DetectorPlan, ModelPlan, plan_models
from dcase_asd.detection.recipe.schema import AnyRecipe
from dcase_asd.detection.thresholds import ThresholdRule
from dcase_asd.detection.training_set import TrainingSet, screen
from dcase_asd.support.files import fingerprint
from dcase_asd.workspace.cache import Cache
from dcase_asd.workspace.clips import ClipStages
from dcase_asd.workspace.lookup import Lookup
from dcase_asd.workspace.run import Run


@dataclass(frozen=True)
class ResolvedRecipe:
    request: Request
    recipe: AnyRecipe
    run: Run
    machines: list[str]
    plan: list[ModelPlan]  # the models that score these machine types

    @cached_property
    def cache(self) -> Cache:
        return self.request.store.cache(self.request.progress)

    @cached_property
    def stages(self) -> ClipStages:
        return ClipStages(self.request.device, self.request.progress, self.cache, self.run.dataset)

    def training_set(self, plan: DetectorPlan) -> TrainingSet:
        """The first call for a plan listens to its clips, or finds their profiles in the cache."""
        if plan not in self._training_sets:
            dataset = self.run.dataset
            profiles = self.stages.profiles(plan.recipe.features, [dataset.segment(clip) for clip in plan.clips])
            self._training_sets[plan] = screen(plan, dataset, profiles)
        return self._training_sets[plan]

    @cached_property
    def _training_sets(self) -> dict[DetectorPlan, TrainingSet]:
        return {}

    @cached_property
    def same_scores(self) -> list[Run]:
        """The runs that differ from this one only in their threshold. Their detectors and scores serve it too."""
        runs = []
        for run in self.request.store.runs(self.run.dataset):
            if run.seed == self.run.seed and run.system != self.run.system:
                rule = ThresholdRule.model_validate(run.system.recipe["threshold"])
                if fingerprint(self.recipe.model_copy(update={"threshold": rule}).identity()) == run.system.identity:
                    runs.append(run)
        return runs


def resolve_to_train(request: Request, dataset: Dataset) -> ResolvedRecipe:
    """The recipe as it is now. Its system is stored, once the plan has been found to be possible."""
    lookup = Lookup(request.store, dataset, request.recipe, request.all_settings)
    system, recipe = lookup.definition
    machines, seed = dataset.choose_machines(request.machines), request.seed or 0
    dataset = request.store.with_embeddings(dataset, system.inputs, machines, request.progress)
    plan = plan_models(recipe, dataset, machines, seed)
    run = request.store.run(dataset, request.store.add_system(dataset, system, request.progress), seed)
    if run.system.name != system.name and lookup.is_builtin:
        request.progress.note(
            f"{recipe.name} has changed since {system.name} was trained, so it is trained as {run.system.name}. "
            f"The earlier system is kept; use it with --recipe {system.name}.v1"
        )
    return ResolvedRecipe(request, recipe, run, machines, plan)


def resolve_to_score(request: Request, lookup: Lookup) -> ResolvedRecipe:
    """The trained run that is meant, or else a new one whose system is not stored yet."""
    dataset, machines = lookup.dataset, lookup.dataset.choose_machines(request.machines)
    if run := lookup.find_run(request.seed) if request.recipe else lookup.trained_run(request.seed):
        recipe = lookup.recipe_of(run.system)
        if not request.machines:
            trained = {section.machine for section in run.saved_models()}
            machines = [machine for machine in machines if machine in trained] or machines
    else:
        system, recipe = lookup.definition
        run = request.store.run(dataset, system, request.seed or 0)
    dataset = request.store.with_embeddings(dataset, run.system.inputs, machines, request.progress)
    plan = plan_models(recipe, dataset, machines, run.seed)
    return ResolvedRecipe(request, recipe, replace(run, dataset=dataset), machines, plan)
