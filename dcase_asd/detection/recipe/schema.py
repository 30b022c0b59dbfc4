"""What a recipe may say."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, model_validator

from dcase_asd.challenge.editions import Edition
from dcase_asd.data.dataset import Inputs
from dcase_asd.detection.recipe.settings import with_settings
from dcase_asd.detection.scales import FusionRule
from dcase_asd.detection.scorers import gaussians, neighbours
from dcase_asd.detection.scorers.base import Scorer
from dcase_asd.detection.thresholds import ThresholdRule
from dcase_asd.features import log_mel, pretrained, spectral_views, stored
from dcase_asd.features.base import Features, Waveform
from dcase_asd.networks.specs import ClassifierSpec, NetworkSpec
from dcase_asd.networks.training.settings import Training
from dcase_asd.support.components import Component
from dcase_asd.support.yaml_files import Schema, checked

# Importing them makes their kinds known.
BUILTIN_MODULES = (log_mel, spectral_views, pretrained, stored, neighbours, gaussians)

MAX_MEMBERS = 32

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$", max_length=60)]
Exceptions = Annotated[
    dict[str, dict[str, Any]],
    BeforeValidator(lambda value: {str(k): v for k, v in value.items()} if isinstance(value, dict) else value),
]


class Recipe(Schema):
    """Features, an optional network, a scorer and a threshold rule."""

    name: Name
    summary: str = ""
    features: Annotated[SerializeAsAny[Features], BeforeValidator(Features.of_kind)]
    network: Annotated[SerializeAsAny[NetworkSpec], BeforeValidator(NetworkSpec.of_kind)] | None = None
    training: Training = Training()
    scorer: Annotated[SerializeAsAny[Scorer], BeforeValidator(Scorer.of_kind)]
    threshold: ThresholdRule = ThresholdRule()
    model_per: Literal["section", "machine", "edition"] = "machine"
    supplemental: bool = False  # also train on the clean machine sound in supplemental/ folders
    # Settings, as for --set, that apply only to one edition or one machine type.
    editions: Exceptions = Field(default_factory=dict)
    machines: Exceptions = Field(default_factory=dict)

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        is_waveform = isinstance(self.features, Waveform)
        if self.network is None:
            if self.scorer.reads != "embed" or is_waveform:
                raise ValueError(f"features '{self.features.kind}' with the scorer '{self.scorer.kind}' need a network")
            if self.training != Training():
                raise ValueError("there are training settings but no network")
        elif self.features.pooled and self.network.frames:
            raise ValueError(f"features '{self.features.kind}' have no frames, so network.frames must be null")
        elif self.training.needs_noise_clips and not (is_waveform or type(self.features) is log_mel.LogMel):
            raise ValueError("supplemental noise can be added to waveform and log-mel features only")
        elif self.network.needs_waveform and not is_waveform:
            raise ValueError(f"the network '{self.network.kind}' cannot take features '{self.features.kind}'")
        elif self.scorer.reads not in self.network.outputs:
            raise ValueError(f"the scorer '{self.scorer.kind}' does not suit the network '{self.network.kind}'")
        return self

    @property
    def components(self) -> list[Component]:
        return [part for part in (self.features, self.network, self.scorer) if part]

    @property
    def recipes(self) -> list["Recipe"]:
        return [self]

    def inputs(self, edition: Edition) -> Inputs:
        variants = [self.applied(edition, machine) for machine in (None, *self.machines)]
        return Inputs.joined(
            Inputs(
                tuple(filter(None, [one.features.embedding_folder()])),
                isinstance(one.network, ClassifierSpec) and one.network.classes == "attributes",
                one.supplemental or one.training.needs_noise_clips,
            )
            for one in variants
        )

    def applied(self, edition: Edition, machine: str | None = None) -> "Recipe":
        """The recipe with its exceptions for this edition and machine type worked in."""
        recipe = self.model_copy(update={"editions": {}, "machines": {}})
        if settings := self.editions.get(edition.name, {}) | self.machines.get(machine or "", {}):
            values = with_settings(recipe.model_dump(mode="json"), settings, self.name)
            recipe = checked(Recipe, values, f"The recipe {self.name} for {machine or edition.name}")
        if recipe.features.cancel_far != "auto":
            return recipe
        features = recipe.features.model_copy(update={"cancel_far": edition.channels == 2})
        return recipe.model_copy(update={"features": features})

    def identity(self) -> object:
        """All that can change a result, which the name and the summary cannot."""
        parts = [part and part.identity() for part in (self.features, self.network, self.scorer)]
        keys = {"model_per", "supplemental", "editions", "machines"}
        others = self.model_dump(mode="json", include=keys, exclude_defaults=True)
        sections = {"threshold": self.threshold, "training": self.training if self.network else None}
        changed = {name: settings for name, one in sections.items() if one and (settings := one.changed_settings())}
        return parts, others | changed


class Member(Schema):
    recipe: Recipe
    seeds: tuple[Annotated[int, Field(ge=0, le=2**16)], ...] = Field((0,), min_length=1, max_length=32)
    weight: float = Field(1.0, gt=0)  # of each of its seeds in the mean


class Ensemble(Schema):
    """Other recipes, each standardised by its own held-out normal scores, and fused."""

    name: Name
    summary: str = ""
    members: tuple[Member, ...] = Field(min_length=1, max_length=MAX_MEMBERS)
    fusion: FusionRule = "mean"
    # earned: a network counts only as far as it has learned, and is left out where it has too little to learn from.
    weights: Literal["fixed", "earned"] = "fixed"
    threshold: ThresholdRule = ThresholdRule()

    @model_validator(mode="after")
    def _a_member_always_counts(self) -> Self:
        if self.weights == "earned" and all(recipe.network for recipe in self.recipes):
            raise ValueError("weights: earned needs a member without a network, to fall back on")
        return self

    @property
    def recipes(self) -> list[Recipe]:
        return [member.recipe for member in self.members]

    def inputs(self, edition: Edition) -> Inputs:
        return Inputs.joined(recipe.inputs(edition) for recipe in self.recipes)

    def runs(self, seed: int) -> list[tuple[Member, int]]:
        """Each member with each of its seeds. Another seed of the ensemble shares none of them."""
        return [
            (member, (own + seed * (max(member.seeds) + 1)) % 2**32) for member in self.members for own in member.seeds
        ]

    def identity(self) -> object:
        members = [(member.recipe.identity(), member.seeds, member.weight) for member in self.members]
        rule = self.fusion if self.weights == "fixed" else (self.fusion, self.weights)
        return members, rule, self.threshold.changed_settings()


AnyRecipe = Recipe | Ensemble


def parse_recipe(values: dict[str, Any], origin: object) -> AnyRecipe:
    return checked(Ensemble, values, origin) if "members" in values else checked(Recipe, values, origin)
