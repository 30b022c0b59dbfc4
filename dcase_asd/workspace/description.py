"""A recipe in the words that meta.yaml asks for. They follow from its settings, so they cannot go out of date."""

import re
from collections.abc import Sequence
from pathlib import Path

from dcase_asd.challenge.editions import Edition
from dcase_asd.detection.recipe.schema import AnyRecipe, Recipe
from dcase_asd.features.stored import StoredEmbeddings
from dcase_asd.networks.specs import ClassifierSpec, LoraSpec
from dcase_asd.workspace.records import Description

_AUGMENTATIONS = {"mixup": "mixup", "specaugment": "SpecAugment", "noise": "added noise"}
_LONGEST_NAME = 72
_NAMES_ITS_SECTION = ("kind", "rule", "recipe")  # scorer.kind=gmm is shortened to scorer=gmm


def describe(recipe: AnyRecipe, edition: Edition) -> Description:
    if isinstance(recipe, Recipe):
        return _describe_one(recipe.applied(edition), edition)
    members = [describe(member.recipe, edition) for member, _ in recipe.runs(0)]
    return joined_description(members, {"mean": "average", "max": "maximum", "min": "minimum"}[recipe.fusion])


def joined_description(members: Sequence[Description], decision_making: str) -> Description:
    own = {
        "ensemble_method_subsystem_count": sum(one.ensemble_method_subsystem_count or 1 for one in members),
        "decision_making": decision_making,
    }
    values = [member.model_dump(exclude=set(own)) for member in members]
    joined = {key: ", ".join(dict.fromkeys(one[key] for one in values if one[key])) or None for key in values[0]}
    return Description.model_validate(joined | own)


def external_models(recipe: AnyRecipe) -> tuple[str, ...]:
    return tuple(dict.fromkeys(model for one in recipe.recipes if (model := _external_model(one))))


def plugins(recipe: AnyRecipe) -> tuple[str, ...]:
    return tuple(
        dict.fromkeys(name for one in recipe.recipes for part in one.components if (name := part.plugin_name()))
    )


def is_opaque(recipe: AnyRecipe) -> bool:
    """Whether it may use external data or augmentation that its settings do not show."""
    return bool(plugins(recipe)) or any(isinstance(one.features, StoredEmbeddings) for one in recipe.recipes)


def _external_model(recipe: Recipe) -> str | None:
    return (recipe.network if isinstance(recipe.network, LoraSpec) else recipe.features).external_model()


def _describe_one(recipe: Recipe, edition: Edition) -> Description:
    network, external = recipe.network, _external_model(recipe)
    domain_method = recipe.scorer.domain_method()
    uses_attributes = isinstance(network, ClassifierSpec) and network.classes == "attributes"
    return Description(
        data_augmentation=", ".join(dict.fromkeys(_AUGMENTATIONS[one.kind] for one in recipe.training.augmentations))
        or None,
        front_end="least-squares cancellation of the far channel" if recipe.features.cancel_far else None,
        acoustic_features=recipe.features.describe(),
        embeddings=external,
        machine_learning_method=", ".join(filter(None, (part.describe() for part in (network, recipe.scorer) if part))),
        aggregation_method="weighted pooling" if recipe.features.pooled else "average",
        domain_adaptation_method=domain_method if edition.domains == "known" else None,
        domain_generalization_method=domain_method if edition.domains == "hidden" else None,
        attribute_usage="classes of the training task" if uses_attributes else None,
        external_data_usage="pre-trained model" if external else None,
    )


def system_name(recipe: AnyRecipe, settings: Sequence[str], identity: str) -> str:
    name = recipe.name
    for key, _, value in sorted(setting.partition("=") for setting in settings):
        value = Path(value.strip()).name if key.strip().endswith(".folder") else value
        text = f"{_short_key(key.strip().split('.'), recipe)}={value.strip()}"
        name += "+" + re.sub(r"[^\w.=-]+", "_", text, flags=re.A).strip("._")
    return name if len(name) <= _LONGEST_NAME else f"{recipe.name}+{identity[:8]}"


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
