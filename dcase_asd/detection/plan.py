"""Which models a recipe needs for a data set, and which model scores which section. Nothing else decides that."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from dcase_asd.challenge.editions import Part, Rules, Section
from dcase_asd.data.dataset import Clip, Dataset, Scope
from dcase_asd.detection.recipe.schema import AnyRecipe, Recipe, RecipeMember
from dcase_asd.detection.records import ClassName
from dcase_asd.networks.specs import ClassifierSpec
from dcase_asd.support.errors import UserError

FEWEST_CLIPS_TO_EARN = 100  # of a section; with fewer, a network gets no weight there under `weights: earned`


@dataclass(frozen=True, eq=False)
class DetectorPlan:
    """One detector to be fitted."""

    recipe: Recipe  # with its exceptions worked in
    seed: int
    scope: Scope  # whose training clips it learns from
    sections: tuple[Section, ...]  # which it scores
    clips: Sequence[Clip]
    weight: float = 1.0  # in a fusion
    member: int | None = None  # its place there, with each seed counted

    @property
    def title(self) -> str:
        """No other detector of the run has it."""
        return self.scope.name if self.member is None else f"{self.scope.name}-{self.recipe.name}-{self.member}"

    def class_of(self, clip: Clip) -> ClassName:
        assert isinstance(self.recipe.network, ClassifierSpec)
        by = self.recipe.network.classes
        domain = None if by == "section" else clip.domain
        return ClassName(
            clip.machine, clip.section, domain, (clip.label or clip.attributes) if by == "attributes" else ""
        )


class ModelPlan(NamedTuple):
    """One model file: a detector, or the fusion of several."""

    scope: Scope
    sections: tuple[Section, ...]
    detectors: Sequence[DetectorPlan]


def plan_models(
    recipe: AnyRecipe, dataset: Dataset, machines: Sequence[str], seed: int, finished: Sequence[Mapping[Section, Scope]]
) -> list[ModelPlan]:
    """The models that score these machine types. Choosing fewer machine types never changes a model.

    :param finished: for each member of a fusion that needs no training, the scope of its model for each section.
    """
    if isinstance(recipe, Recipe):
        detectors = _plan_detectors(recipe, dataset, machines, seed)
        return [ModelPlan(one.scope, one.sections, [one]) for one in map(_with_classes, detectors)]
    members = [
        replace(detector, weight=member.weight, member=number)
        for number, (member, member_seed) in enumerate(recipe.runs(seed))
        if isinstance(member, RecipeMember)
        for detector in _plan_detectors(member.recipe, dataset, dataset.machines, member_seed)
    ]
    if recipe.weights == "earned":
        members = [member for member in map(_where_it_can_learn, members) if member.sections]
    scopes = [*(_with_classes(one).scope for one in members), *(scope for own in finished for scope in own.values())]
    is_shared = any(scope.machine is None for scope in scopes)
    served: dict[Scope, list[Section]] = defaultdict(list)
    for section in dataset.sections:
        if all(section in own for own in finished):
            scope = Scope(None if is_shared else section.machine, part=_own_part(section, dataset.rules))
            served[Scope() if recipe.weights == "tuned" else scope].append(section)  # one search serves all types
    return [
        ModelPlan(scope, tuple(sections), _serving(members, sections))
        for scope, sections in served.items()
        if any(section.machine in machines for section in sections)
    ]


def _serving(detectors: Sequence[DetectorPlan], sections: Sequence[Section]) -> list[DetectorPlan]:
    return [detector for detector in detectors if not set(sections).isdisjoint(detector.sections)]


def _own_part(section: Section, rules: Rules) -> Part | None:
    """A running edition's evaluation data comes weeks later, and must not make the development models out of date."""
    return "dev" if rules.is_provisional and rules.part_of(*section) == "dev" else None


def _plan_detectors(recipe: Recipe, dataset: Dataset, machines: Sequence[str], seed: int) -> list[DetectorPlan]:
    rules = dataset.rules
    common = recipe.applied(rules)
    recipes = {
        machine: recipe.applied(rules, machine) if machine in recipe.machines else common
        for machine in dataset.machines
    }
    served: dict[Scope, list[Section]] = defaultdict(list)
    for section in dataset.sections:
        own, part = recipes[section.machine], _own_part(section, rules)
        siblings = [
            one for one in dataset.sections if one.machine == section.machine and part in (None, rules.part_of(*one))
        ]
        if own.model_per == "edition" or (isinstance(own.network, ClassifierSpec) and len(siblings) == 1):
            scope = Scope(only_for=None if own == common else section.machine, part=part)
        else:
            scope = Scope(*section) if own.model_per == "section" else Scope(section.machine, part=part)
        served[scope].append(section)
    detectors = []
    for scope, sections in served.items():
        if any(section.machine in machines for section in sections):
            own = recipes[sections[0].machine]
            clips = dataset.training_clips(scope) + (
                dataset.supplemental_clips(scope, "machine") if own.supplemental else []
            )
            detectors.append(DetectorPlan(own, seed, scope, tuple(sections), clips))
    return detectors


def _where_it_can_learn(plan: DetectorPlan) -> DetectorPlan:
    if plan.recipe.network is None:
        return plan
    counts = Counter() if _has_one_class(plan) else Counter(map(Section.of, plan.clips))
    return replace(
        plan, sections=tuple(section for section in plan.sections if counts[section] >= FEWEST_CLIPS_TO_EARN)
    )


def _with_classes(plan: DetectorPlan) -> DetectorPlan:
    if _has_one_class(plan):
        raise UserError(
            f"{plan.recipe.name} learns to tell sections or machine types apart, and here there is a single class, "
            f"{plan.sections[0].machine}. Prepare more machine types, or use --recipe spectral-knn, which needs no "
            "classes."
        )
    return plan


def _has_one_class(plan: DetectorPlan) -> bool:
    spec = plan.recipe.network
    if not isinstance(spec, ClassifierSpec) or (spec.pseudo_attributes > 1 and plan.recipe.scorer.reads == "embed"):
        return False
    # A score from the clip's own class needs another section to contrast it with; an embedding needs any other class.
    return len(set(map(plan.class_of if plan.recipe.scorer.reads == "embed" else Section.of, plan.clips))) == 1
