"""What a recipe may say."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, model_validator

from dcase_asd.challenge.editions import Rules
from dcase_asd.data.dataset import Inputs
from dcase_asd.detection.recipe.settings import with_settings
from dcase_asd.detection.scorers import gaussians, neighbours
from dcase_asd.detection.scorers.base import Scorer
from dcase_asd.detection.thresholds import ThresholdRule
from dcase_asd.features import log_mel, pretrained, sound_views, spectral_views, stored
from dcase_asd.features.base import Features, Waveform
from dcase_asd.networks.specs import ClassifierSpec, NetworkSpec
from dcase_asd.networks.training.settings import Training
from dcase_asd.support.components import Component
from dcase_asd.support.yaml_files import Schema, checked

# Importing them makes their kinds known.
BUILTIN_MODULES = (log_mel, sound_views, spectral_views, pretrained, stored, neighbours, gaussians)

MAX_MEMBERS = 32
SYSTEM_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.+=-]*"  # it is also a folder's name
LONGEST_NAME = 72
NOT_IN_A_MODEL: dict[str, Any] = {"training": {"keep_epochs"}}  # it changes no result

FusionRule = Literal["mean", "max", "min"]
Seeds = Annotated[tuple[Annotated[int, Field(ge=0, lt=2**32)], ...], Field(min_length=1, max_length=32)]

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
        if self.features.has_channels and isinstance(self.features, stored.StoredEmbeddings):
            raise ValueError("stored embeddings have no channels")
        if self.network is None:
            if self.scorer.reads != "embed" or is_waveform:
                raise ValueError(f"features '{self.features.kind}' with the scorer '{self.scorer.kind}' need a network")
            if self.training != Training():
                raise ValueError("there are training settings but no network")
        elif self.features.parts(2, 48_000) != [self.features]:
            raise ValueError("with a network, neither channel nor band can be 'all'. List several in features.channels")
        elif self.features.pooled and self.network.frames:
            raise ValueError(f"features '{self.features.kind}' have no frames, so network.frames must be null")
        elif self.training.needs_noise_clips and isinstance(self.features, stored.StoredEmbeddings):
            raise ValueError("supplemental noise cannot be added to stored embeddings")
        elif self.adds_noise_to_audio and len(self.training.supplemental_noises) > 1:
            raise ValueError(f"features '{self.features.kind}' can take supplemental noise only once")
        elif self.network.needs_waveform and not is_waveform:
            raise ValueError(f"the network '{self.network.kind}' cannot take features '{self.features.kind}'")
        elif self.scorer.reads not in self.network.outputs:
            raise ValueError(f"the scorer '{self.scorer.kind}' does not suit the network '{self.network.kind}'")
        return self

    @property
    def components(self) -> list[Component]:
        return [part for part in (self.features, self.network, self.scorer) if part]

    @property
    def all_components(self) -> list[Component]:
        """With its losses, poolings, augmentations and optimiser."""
        return self.components + [one for part in (*self.components, self.training) for one in part.nested_components()]

    @property
    def adds_noise_to_audio(self) -> bool:
        """Samples and log-mel energies can be added to during training. Other features are extracted again."""
        return bool(self.training.supplemental_noises) and type(self.features) not in (Waveform, log_mel.LogMel)

    @property
    def recipes(self) -> list["Recipe"]:
        return [self]

    def inputs(self, rules: Rules) -> Inputs:
        variants = [self.applied(rules, machine) for machine in (None, *self.machines)]
        return Inputs.joined(
            Inputs(
                tuple(filter(None, [one.features.embedding_folder()])),
                isinstance(one.network, ClassifierSpec) and one.network.classes == "attributes",
                one.supplemental or one.training.needs_noise_clips,
            )
            for one in variants
        )

    def applied(self, rules: Rules, machine: str | None = None) -> "Recipe":
        """The recipe with its exceptions for this edition and machine type worked in."""
        recipe = self.model_copy(update={"editions": {}, "machines": {}})
        if settings := self.editions.get(rules.name, {}) | self.machines.get(machine or "", {}):
            values = with_settings(recipe.model_dump(mode="json"), settings, self.name)
            recipe = checked(Recipe, values, f"The recipe {self.name} for {machine or rules.name}")
        features = recipe.features if rules.hears_all else recipe.features.parts()[0]
        if features.cancel_far == "auto":
            features = features.model_copy(update={"cancel_far": rules.channels == 2 and not features.has_channels})
        return recipe.model_copy(update={"features": features})

    def identity(self) -> object:
        """All that can change a result, which the name and the summary cannot."""
        parts = [part and part.identity() for part in (self.features, self.network, self.scorer)]
        keys = {"model_per", "supplemental", "editions", "machines"}
        others = self.model_dump(mode="json", include=keys, exclude_defaults=True)
        sections = {"threshold": self.threshold, "training": self.training if self.network else None}
        changed = {name: settings for name, one in sections.items() if one and (settings := one.changed_settings())}
        return parts, others | changed


class RecipeMember(Schema):
    """It is trained with the fusion, and kept in the fusion's model file."""

    recipe: Recipe
    seeds: Seeds = (0,)
    weight: float = Field(1.0, ge=0)  # of each of its seeds in the mean


class SystemMember(Schema):
    """A system of the workspace, which keeps its own runs."""

    system: str = Field(pattern=f"^{SYSTEM_NAME}$")
    seeds: Seeds = (0,)
    weight: float = Field(1.0, ge=0)


class FolderMember(Schema):
    """A folder or zip of score files."""

    folder: str
    weight: float = Field(1.0, ge=0)


AnyMember = RecipeMember | SystemMember | FolderMember


def parse_member(values: object) -> AnyMember:
    if isinstance(values, AnyMember):
        return values
    keys = values if isinstance(values, dict) else ()
    kind = SystemMember if "system" in keys else FolderMember if "folder" in keys else RecipeMember
    return kind.model_validate(values)


def with_seeds(members: Sequence[AnyMember], seed: int) -> list[tuple[AnyMember, int]]:
    """Each member with each of its seeds. Another seed of the fusion shares none of them."""
    runs: list[tuple[AnyMember, int]] = []
    for member in members:
        if isinstance(member, FolderMember):
            runs.append((member, 0))
            continue
        taken = member.seeds
        if isinstance(member, SystemMember):
            alike = (one for one in members if isinstance(one, SystemMember) and one.system == member.system)
            taken = tuple(own for one in alike for own in one.seeds)
        runs += [(member, (own + seed * (max(taken) + 1)) % 2**32) for own in member.seeds]
    return runs


class FusionRecipe(Schema):
    """Other systems, each standardised by its own held-out normal scores, and fused."""

    name: str = Field(pattern=f"^{SYSTEM_NAME}$", max_length=LONGEST_NAME)
    summary: str = ""
    members: tuple[Annotated[AnyMember, BeforeValidator(parse_member)], ...] = Field(
        min_length=1, max_length=MAX_MEMBERS
    )
    fusion: FusionRule = "mean"
    # earned: a network counts only as far as it has learned, and is left out where it has too little to learn from.
    # tuned: they are searched on the development labels.
    weights: Literal["fixed", "earned", "tuned"] = "fixed"
    standardise: Literal["training", "test"] = "training"  # test: the test clips then influence each other's scores
    threshold: ThresholdRule = ThresholdRule()

    @model_validator(mode="after")
    def _weights_make_sense(self) -> Self:
        weights = [member.weight for member in self.members]
        if self.weights == "earned" and sum(bool(recipe.network) for recipe in self.recipes) == len(self.members):
            raise ValueError("weights: earned needs a member without a network, to fall back on")
        if self.fusion != "mean" and (self.weights == "tuned" or 0 in weights):
            raise ValueError(f"fusion: {self.fusion} uses no weights, so they can be neither tuned nor 0")
        if not any(weights):
            raise ValueError("at least one weight must be above 0")
        return self

    @property
    def recipes(self) -> list[Recipe]:
        """Of the members that are trained with it."""
        return [member.recipe for member in self.members if isinstance(member, RecipeMember)]

    def inputs(self, rules: Rules) -> Inputs:
        return Inputs.joined([Inputs(), *(recipe.inputs(rules) for recipe in self.recipes)])

    def runs(self, seed: int) -> list[tuple[AnyMember, int]]:
        return with_seeds(self.members, seed)

    def identity(self) -> object:
        members = [
            (one.recipe.identity(), one.seeds, one.weight) if isinstance(one, RecipeMember) else one.model_dump()
            for one in self.members
        ]
        rule: object = self.fusion if self.weights == "fixed" else (self.fusion, self.weights)
        rule = rule if self.standardise == "training" else (rule, self.standardise)
        return members, rule, self.threshold.changed_settings()


AnyRecipe = Recipe | FusionRecipe


def parse_recipe(values: dict[str, Any], origin: object) -> AnyRecipe:
    return checked(FusionRecipe, values, origin) if "members" in values else checked(Recipe, values, origin)
