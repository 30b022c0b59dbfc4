"""A recipe in the words that meta.yaml asks for. They follow from its settings, so they cannot go out of date."""

from dcase_asd.challenge.editions import Edition
from dcase_asd.networks.specs import ClassifierSpec
from dcase_asd.recipe.schema import AnyRecipe, Ensemble, Recipe
from dcase_asd.workspace.records import Description


def describe(recipe: AnyRecipe, edition: Edition) -> Description:
    if isinstance(recipe, Recipe):
        return _describe_one(recipe.applied(edition), edition)
    members = [describe(member.recipe, edition).model_dump() for member in recipe.members]
    joined = {key: ", ".join(dict.fromkeys(m[key] for m in members if m[key])) or None for key in members[0]}
    fusion = {"mean": "average", "max": "maximum", "min": "minimum"}[recipe.fusion]
    return Description.model_validate(
        joined | {"ensemble_method_subsystem_count": len(recipe.runs(0)), "decision_making": fusion}
    )


def external_models(recipe: AnyRecipe) -> tuple[str, ...]:
    recipes = [member.recipe for member in recipe.members] if isinstance(recipe, Ensemble) else [recipe]
    return tuple(dict.fromkeys(model for one in recipes if (model := one.features.external_model())))


def _describe_one(recipe: Recipe, edition: Edition) -> Description:
    network, external = recipe.network, recipe.features.external_model()
    domain_method = recipe.scorer.domain_method()
    uses_attributes = isinstance(network, ClassifierSpec) and network.classes == "attributes"
    return Description(
        data_augmentation="mixup" if recipe.training.mixup_share else None,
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
