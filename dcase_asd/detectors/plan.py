"""Which models a recipe needs for a data set, their classes, and the clips that are held out."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dcase_asd.challenge.editions import Group
from dcase_asd.data.dataset import Clip, Dataset, Scope, clips_fingerprint
from dcase_asd.errors import UserError
from dcase_asd.files import fingerprint
from dcase_asd.networks.specs import ClassifierSpec
from dcase_asd.recipe.schema import Recipe

Class = tuple[str, int, str | None, str]  # machine type, section, domain, attributes

_FOLDS = 5
_SMALL = 100  # up to this many clips in a section, each is its own fold: a small bank would miss a whole fold
_FEWEST_CLIPS = 3


@dataclass(frozen=True)
class Unit:
    """One model to be fitted."""

    recipe: Recipe  # as it applies here
    seed: int
    scope: Scope  # whose training clips it learns from
    sections: tuple[tuple[str, int], ...]  # which it scores
    clips: Sequence[Clip]

    def class_of(self, clip: Clip) -> Class:
        assert isinstance(self.recipe.network, ClassifierSpec)
        by = self.recipe.network.classes
        return (
            clip.machine,
            clip.section,
            None if by == "section" else clip.domain,
            clip.attributes * (by == "attributes"),
        )

    @cached_property
    def classes(self) -> tuple[Class, ...]:
        if not isinstance(self.recipe.network, ClassifierSpec):
            return ()
        return tuple(sorted(set(map(self.class_of, self.clips))))

    def labels(self) -> NDArray[np.float32]:
        """One-hot, shaped (clips, classes)."""
        labels = np.zeros((len(self.clips), len(self.classes)), np.float32)
        if numbers := {name: number for number, name in enumerate(self.classes)}:
            labels[np.arange(len(self.clips)), [numbers[self.class_of(clip)] for clip in self.clips]] = 1
        return labels

    @cached_property
    def is_target(self) -> NDArray[np.bool_]:
        return np.array([clip.domain == "target" for clip in self.clips])

    @cached_property
    def folds(self) -> NDArray[np.int64]:
        """Each clip's fold, or -1. A fold is scored by a scorer fitted without it, and a network sees none of them.

        Networks take too long to train again and again, so they have one fold. The order follows from the names alone,
        so that all recipes and seeds share held-out clips, which an ensemble needs.
        """
        strata: dict[tuple[str, int], dict[str | None, list[int]]] = defaultdict(lambda: defaultdict(list))
        for number in sorted(range(len(self.clips)), key=lambda number: fingerprint(self.clips[number].name)):
            clip = self.clips[number]
            strata[clip.machine, clip.section][clip.domain].append(number)
        folds = np.full(len(self.clips), -1)
        for by_domain in strata.values():
            largest_first = sorted(by_domain.values(), key=len, reverse=True)
            if self.recipe.network is None:
                numbers = np.concatenate(largest_first)
                folds[numbers] = np.arange(len(numbers)) % (_FOLDS if len(numbers) > _SMALL else _SMALL)
                continue
            for rank, stratum in enumerate(largest_first):
                folds[stratum[: max(rank == 0, round(self.recipe.training.held_out * len(stratum)))]] = 0
        # Copies of one recording share a fold, or each would vouch for the other and pull the threshold down.
        shared: dict[tuple[str, int, str], int] = {}
        for clip, fold in zip(self.clips, folds.tolist(), strict=True):
            key = (clip.machine, clip.section, clip.digest)
            shared[key] = max(fold, shared.get(key, -1))
        return np.array([shared[clip.machine, clip.section, clip.digest] for clip in self.clips])

    @cached_property
    def network_key(self) -> str:
        """Recipes that differ only in their scorer or threshold share a trained network."""
        assert self.recipe.network
        training = self.recipe.training.model_dump(exclude_defaults=True)
        parts = (self.recipe.features.identity(), self.recipe.network.identity(), training)
        return fingerprint(parts, self.seed, clips_fingerprint(self.clips))


def plan(recipe: Recipe, dataset: Dataset, machines: Sequence[str], seed: int) -> list[Unit]:
    """The models that score these machine types. Choosing fewer machine types never changes a model."""
    recordings: dict[tuple[str, int], set[str]] = defaultdict(set)
    for clip in dataset.training_clips(Scope()):
        recordings[clip.machine, clip.section].add(clip.digest)
    sizes = {section: len(digests) for section, digests in recordings.items()}
    recipes = {machine: recipe.applied(dataset.edition, machine) for machine in dataset.machines}
    served: dict[Scope, list[tuple[str, int]]] = defaultdict(list)
    for (machine, section), size in sizes.items():
        if size < _FEWEST_CLIPS and machine in machines:
            raise UserError(
                f"{machine}, {dataset.edition.section_word} {section:02d}, has {size} different training "
                f"clip(s). A model and its threshold need at least {_FEWEST_CLIPS}; cut long recordings into clips."
            )
        own = recipes[machine]
        is_alone = sum(other == machine for other, _ in sizes) == 1
        if own.model_per == "edition" or (is_alone and isinstance(own.network, ClassifierSpec)):
            served[Scope()].append((machine, section))
        else:
            served[Scope(machine, section if own.model_per == "section" else None)].append((machine, section))
    units = [
        Unit(
            recipes[scope.machine] if scope.machine else recipe.applied(dataset.edition),
            seed,
            scope,
            tuple(sections),
            dataset.training_clips(scope),
        )
        for scope, sections in served.items()
        if any(machine in machines for machine, _ in sections)
    ]
    for unit in units:
        _check_classes(unit)
    return units


def possible_classes(classes: Sequence[Class], groups: Sequence[Group]) -> NDArray[np.float32]:
    """1 for each class that a test clip of each group may be of, shaped (groups, classes)."""

    def row(group: Group) -> list[bool]:
        in_section = [name[:2] == group[:2] for name in classes]
        in_domain = [inside and name[2] == group.domain for inside, name in zip(in_section, classes, strict=True)]
        return in_domain if any(in_domain) else in_section

    rows = {group: row(group) for group in set(groups)}
    return np.array([rows[group] for group in groups], np.float32).reshape(len(groups), len(classes))


def _check_classes(unit: Unit) -> None:
    # A score from the clip's own class needs another section to contrast it with; an embedding needs any other class.
    distinct = set(unit.classes) if unit.recipe.scorer.reads == "embed" else {name[:2] for name in unit.classes}
    if len(distinct) == 1:
        raise UserError(
            f"{unit.recipe.name} learns to tell sections or machine types apart, and here there is a single class, "
            f"{unit.sections[0][0]}. Prepare more machine types, or use --recipe spectral-knn, which needs no classes."
        )
