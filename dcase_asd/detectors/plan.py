"""Which models a recipe needs for a data set, and which model scores which section. Nothing else decides that."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from dcase_asd.challenge.editions import Section
from dcase_asd.data.dataset import Clip, Dataset, Scope
from dcase_asd.detectors.records import ClassName
from dcase_asd.errors import UserError
from dcase_asd.networks.specs import ClassifierSpec
from dcase_asd.recipe.schema import AnyRecipe, Recipe


@dataclass(frozen=True, eq=False)
class DetectorPlan:
    """One detector to be fitted."""

    recipe: Recipe  # with its exceptions worked in
    seed: int
    scope: Scope  # whose training clips it learns from
    sections: tuple[Section, ...]  # which it scores
    clips: Sequence[Clip]

    def class_of(self, clip: Clip) -> ClassName:
        assert isinstance(self.recipe.network, ClassifierSpec)
        by = self.recipe.network.classes
        domain = None if by == "section" else clip.domain
        return ClassName(clip.machine, clip.section, domain, clip.attributes if by == "attributes" else "")


@dataclass(frozen=True)
class ModelPlan:
    """One model file: a detector, or the fusion of several."""

    scope: Scope
    detectors: Sequence[DetectorPlan]

    @cached_property
    def sections(self) -> tuple[Section, ...]:
        return tuple(sorted({section for detector in self.detectors for section in detector.sections}))


def plan_models(recipe: AnyRecipe, dataset: Dataset, machines: Sequence[str], seed: int) -> list[ModelPlan]:
    """The models that score these machine types. Choosing fewer machine types never changes a model."""
    if isinstance(recipe, Recipe):
        return [ModelPlan(one.scope, [one]) for one in _plan_detectors(recipe, dataset, machines, seed)]
    # A fusion's file holds all the detectors that its sections need.
    members = [
        detector
        for member, member_seed in recipe.runs(seed)
        for detector in _plan_detectors(member.recipe, dataset, dataset.machines, member_seed)
    ]
    if any(member.scope.machine is None for member in members):
        return [ModelPlan(Scope(), members)]
    return [ModelPlan(Scope(name), [one for one in members if one.scope.machine == name]) for name in machines]


def _plan_detectors(recipe: Recipe, dataset: Dataset, machines: Sequence[str], seed: int) -> list[DetectorPlan]:
    common = recipe.applied(dataset.edition)
    recipes = {
        machine: recipe.applied(dataset.edition, machine) if machine in recipe.machines else common
        for machine in dataset.machines
    }
    section_counts = Counter(section.machine for section in dataset.sections)
    served: dict[Scope, list[Section]] = defaultdict(list)
    for section in dataset.sections:
        own = recipes[section.machine]
        lacks_classes = isinstance(own.network, ClassifierSpec) and section_counts[section.machine] == 1
        if own.model_per == "edition" or lacks_classes:
            scope = Scope() if own == common else Scope(only_for=section.machine)
        else:
            scope = Scope(section.machine, section.number if own.model_per == "section" else None)
        served[scope].append(section)
    detectors = [
        DetectorPlan(recipes[sections[0].machine], seed, scope, tuple(sections), dataset.training_clips(scope))
        for scope, sections in served.items()
        if any(section.machine in machines for section in sections)
    ]
    for detector in detectors:
        _check_classes(detector)
    return detectors


def _check_classes(plan: DetectorPlan) -> None:
    if not isinstance(plan.recipe.network, ClassifierSpec):
        return
    # A score from the clip's own class needs another section to contrast it with; an embedding needs any other class.
    count = len(set(map(plan.class_of if plan.recipe.scorer.reads == "embed" else Section.of, plan.clips)))
    if count == 1:
        raise UserError(
            f"{plan.recipe.name} learns to tell sections or machine types apart, and here there is a single class, "
            f"{plan.sections[0].machine}. Prepare more machine types, or use --recipe spectral-knn, which needs no "
            "classes."
        )
