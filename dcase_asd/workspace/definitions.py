"""From a recipe and the user's settings to a system: its name, and its description in the words of meta.yaml."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from dcase_asd.challenge.editions import Rules
from dcase_asd.data.dataset import Dataset, Inputs
from dcase_asd.detection.recipe.loading import FOR_MEMBERS, changed, handed_on
from dcase_asd.detection.recipe.schema import (
    LONGEST_NAME,
    AnyMember,
    AnyRecipe,
    FolderMember,
    FusionRecipe,
    Recipe,
    RecipeMember,
    SystemMember,
    parse_recipe,
)
from dcase_asd.detection.recipe.settings import parse_settings
from dcase_asd.detection.thresholds import ThresholdRule
from dcase_asd.features.stored import StoredEmbeddings
from dcase_asd.networks.specs import ClassifierSpec
from dcase_asd.support.errors import UserError
from dcase_asd.support.files import AnyPath, fingerprint
from dcase_asd.support.plugins.notebook_code import NotebookCode
from dcase_asd.support.plugins.running_code import ModuleCode
from dcase_asd.workspace.migrations import upgrade
from dcase_asd.workspace.records import Description, Labels, SystemRecord
from dcase_asd.workspace.store import Workspace

_RULES = {"mean": "weighted average", "max": "maximum", "min": "minimum"}
_OUTSIDE = Description(acoustic_features="outside system", machine_learning_method="outside system")
_NAMES_ITS_SECTION = ("kind", "rule", "recipe")  # scorer.kind=gmm is shortened to scorer=gmm


class Definition(NamedTuple):
    system: SystemRecord
    recipe: AnyRecipe


@dataclass(frozen=True)
class Definer:
    store: Workspace
    dataset: Dataset
    add: Callable[[SystemRecord], SystemRecord] = lambda system: system  # gets each system, and may store it

    def define(
        self, base: AnyRecipe | SystemRecord, settings: Sequence[str], labels: AnyPath | None = None
    ) -> Definition:
        """The stored system if there is one. `labels` serve unless the settings or a stored base have their own."""
        stored, unchanged = (base, stored_recipe(base)) if isinstance(base, SystemRecord) else (None, base)
        values = parse_settings(settings)
        file = values.pop("labels", stored.labels if stored else labels)
        recipe = plain = changed(unchanged, values)
        if isinstance(plain, FusionRecipe):
            members = tuple(self._member(member, settings) for member in plain.members)
            recipe = plain.model_copy(update={"members": members})
        own = [
            text
            for text in dict.fromkeys(settings)
            if _key(text) != "training.keep_epochs"  # it changes no result
            if (recipe != plain and _key(text).startswith((*FOR_MEMBERS, "labels")))
            or _matters(_key(text), values, unchanged, plain)
        ]
        inherited = [text for text in (stored.settings if stored else ()) if _key(text) not in map(_key, settings)]
        system = self.record(recipe, [*inherited, *own], self._labels(file, recipe))
        if same := self._stored_as(recipe, system):
            kept = {key: getattr(same, key) for key in ("name", "identity", "settings", "labels", "same_scores")}
            system = system.model_copy(update=kept) if same.finished_members else same
        else:
            system = system.model_copy(update={"same_scores": self._same_scores(recipe, system)})
        return Definition(self.add(system), recipe)

    def record(self, recipe: AnyRecipe, settings: Sequence[str] = (), labels: Labels | None = None) -> SystemRecord:
        rules, identity = self.dataset.rules, fingerprint(recipe.identity())
        members = recipe.members if isinstance(recipe, FusionRecipe) else ()
        systems = {one.system: self._named(one.system) for one in members if isinstance(one, SystemMember)}
        own_plugins = [code.name for code in _plugin_code(recipe)]
        named = (
            [*settings, f"labels={labels.file}"]
            if labels and not any(_key(t) == "labels" for t in settings)
            else settings
        )
        return SystemRecord(
            name=system_name(recipe, named, identity),
            recipe_name=recipe.name,
            summary=recipe.summary,
            settings=tuple(settings),
            recipe=recipe.model_dump(mode="json"),
            identity=identity,
            description=_describe(recipe, rules, systems),
            external_models=_unique(
                map(_external_model, recipe.recipes), *(s.external_models for s in systems.values())
            ),
            inputs=Inputs.joined([recipe.inputs(rules), *(system.inputs for system in systems.values())]),
            plugins=_unique(own_plugins, *(system.plugins for system in systems.values())),
            is_opaque=bool(own_plugins)
            or any(isinstance(one.features, StoredEmbeddings) for one in recipe.recipes)
            or any(isinstance(member, FolderMember) for member in members)
            or any(system.is_opaque for system in systems.values()),
            labels=labels,
        )

    @cached_property
    def _systems(self) -> list[SystemRecord]:
        return self.store.systems(self.dataset)

    def _stored_as(self, recipe: AnyRecipe, system: SystemRecord) -> SystemRecord | None:
        alike = [other for other in self._systems if other.key[1:] == system.key[1:]]
        exact = next((other for other in alike if other.identity == system.identity), None)
        return exact or next((other for other in alike if _is_same(recipe, other)), None)

    def _named(self, name: str) -> SystemRecord:
        return next((system for system in self._systems if system.name == name), None) or self.store.member(
            self.dataset, name
        )

    def _member(self, member: AnyMember, settings: Sequence[str]) -> AnyMember:
        """Settings that a fusion hands on to a system make another system of it, as they would if given directly."""
        if not isinstance(member, SystemMember):
            return member
        system = self._named(member.system)
        keys = handed_on(parse_settings(settings), system.recipe).keys() | (
            {"labels"} if system.inputs.labels else set()
        )
        if not (own := [text for text in settings if _key(text) in keys]):
            return member
        self.store.run(self.dataset, system, 0).require_members()
        self._systems.append(variant := self.define(system, own).system)
        return member.model_copy(update={"system": variant.name})

    def _labels(self, file: object, recipe: AnyRecipe) -> Labels | None:
        if file is None or not recipe.inputs(self.dataset.rules).labels:
            return None
        return file if isinstance(file, Labels) else self.store.read_labels(self.dataset, Path(str(file)).expanduser())

    def _same_scores(self, recipe: AnyRecipe, system: SystemRecord) -> dict[str, str]:
        found = {}
        for other in self._systems:
            rule = ThresholdRule(**other.recipe["threshold"])
            if system.key[2] != other.key[2] or not _is_same(recipe.model_copy(update={"threshold": rule}), other):
                continue
            if rule.per_domain or not recipe.threshold.per_domain or self._knows_its_sound(other):
                found[other.name] = other.identity
        return found

    def _knows_its_sound(self, system: SystemRecord) -> bool:
        """Which it takes to tell the domains apart."""
        runs = (run for run in self.store.runs(self.dataset) if run.system == system)
        return all(one.sounds for run in runs for model in run.models().values() for one in model.detectors)


def stored_recipe(system: SystemRecord) -> AnyRecipe:
    return parse_recipe(system.recipe, f"The recipe of {system.name}")


def unchanged_recipe(system: SystemRecord) -> AnyRecipe:
    """For using a system's models, which new code or new pre-trained weights would misread."""
    recipe = stored_recipe(system)
    if not has_identity(recipe, system):
        raise UserError(
            f"A plug-in, encoder or component of {system.name} has changed since it was trained. Train it again."
        )
    return recipe


def has_identity(recipe: AnyRecipe, system: SystemRecord) -> bool:
    """Whether the system was made from this recipe and this code, as far as its release recorded them."""
    identity = recipe.identity()
    if fingerprint(identity) == system.identity:
        return True
    return system.identity in upgrade.earlier_identities(recipe) and stored_recipe(system).identity() == identity


def _is_same(recipe: AnyRecipe, system: SystemRecord) -> bool:
    """The same beyond doubt. Earlier releases did not watch the modules that a plug-in imports."""
    if any(code.helpers for code in _plugin_code(recipe)):
        return fingerprint(recipe.identity()) == system.identity
    return has_identity(recipe, system)


def _plugin_code(recipe: AnyRecipe) -> list[ModuleCode | NotebookCode]:
    return [code for one in recipe.recipes for part in one.all_components if (code := part.plugin_code())]


def _key(setting: str) -> str:
    return setting.partition("=")[0].strip()


def _matters(key: str, values: Mapping[str, Any], base: AnyRecipe, recipe: AnyRecipe) -> bool:
    """A setting that changes nothing is not part of a system's name."""
    try:
        return changed(base, {other: value for other, value in values.items() if other != key}) != recipe
    except UserError:
        return True


def _unique(*names: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for some in names for name in some if name))


def _describe(recipe: AnyRecipe, rules: Rules, systems: Mapping[str, SystemRecord]) -> Description:
    """It follows from the settings, so it cannot go out of date."""
    if isinstance(recipe, Recipe):
        return _describe_one(recipe.applied(rules), rules)
    members = [
        _describe(member.recipe, rules, {})
        if isinstance(member, RecipeMember)
        else systems[member.system].description
        if isinstance(member, SystemMember)
        else _OUTSIDE
        for member, _ in recipe.runs(0)
    ]
    clips = "the test clips" if recipe.standardise == "test" else "normal training clips"
    tuned = ", tuned on the development set" if recipe.weights == "tuned" else ""
    own = {
        "ensemble_method_subsystem_count": sum(one.ensemble_method_subsystem_count or 1 for one in members),
        "decision_making": f"{_RULES[recipe.fusion]} of scores standardised on {clips}{tuned}",
    }
    values = [member.model_dump(exclude=set(own)) for member in members]
    joined = {key: ", ".join(_unique(one[key] for one in values)) or None for key in values[0]}
    return Description.model_validate(joined | own)


def _external_model(recipe: Recipe) -> str | None:
    return (recipe.network and recipe.network.external_model()) or recipe.features.external_model()


def _describe_one(recipe: Recipe, rules: Rules) -> Description:
    network, external = recipe.network, _external_model(recipe)
    domain_method = recipe.scorer.domain_method()
    uses_attributes = isinstance(network, ClassifierSpec) and network.classes == "attributes"
    return Description(
        data_augmentation=", ".join(dict.fromkeys(one.describe() for one in recipe.training.augmentations)) or None,
        front_end="least-squares cancellation of the far channel" if recipe.features.cancel_far else None,
        acoustic_features=recipe.features.describe(),
        embeddings=external,
        machine_learning_method=", ".join(filter(None, (part.describe() for part in (network, recipe.scorer) if part))),
        aggregation_method="weighted pooling" if recipe.features.pooled else "average",
        domain_adaptation_method=domain_method if rules.domains == "known" else None,
        domain_generalization_method=domain_method if rules.domains == "hidden" else None,
        attribute_usage="classes of the training task" if uses_attributes else None,
        external_data_usage="pre-trained model" if external else None,
    )


def system_name(recipe: AnyRecipe, settings: Sequence[str], identity: str) -> str:
    name = recipe.name
    for key, _, value in sorted(setting.partition("=") for setting in settings):
        value = Path(value.strip()).name if key.strip().endswith(".folder") else value
        value = Path(value.strip('" ')).stem if key.strip() == "labels" else value
        value = re.sub(r"[\"']?\bkind[\"']?\s*:", "", value).strip(" {[\"'")  # loss={kind: arcface} is loss=arcface
        text = f"{_short_key(key.strip().split('.'), recipe)}={value.strip()}"
        name += "+" + re.sub(r"[^\w.=-]+", "_", text, flags=re.A).strip("._")
    return name if len(name) <= LONGEST_NAME else f"{recipe.name}+{identity[:8]}"


def _short_key(path: list[str], recipe: AnyRecipe) -> str:
    """The key without its section, unless another setting could then be meant."""
    if path[0] == "members" and len(path) > 2:
        inner = path[3:] if path[2] == "recipe" and len(path) > 3 else path[2:]
        return f"members.{path[1]}.{_short_key(inner, recipe)}"
    if len(path) == 2 and path[1] in _NAMES_ITS_SECTION:
        return path[0]
    if len(path) == 1 or path[0] in ("members", "editions", "machines") or len(_sections_with(path[1], recipe)) > 1:
        return ".".join(path)
    return ".".join(path[1:])


def _sections_with(key: str, recipe: AnyRecipe) -> set[str]:
    return {
        section
        for one in recipe.recipes
        for section, values in one.model_dump().items()
        if isinstance(values, dict) and key in values
    }
