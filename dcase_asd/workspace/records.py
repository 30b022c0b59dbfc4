"""The JSON records of a workspace."""

from typing import Any, NamedTuple

from pydantic import Field

from dcase_asd.challenge.editions import Section
from dcase_asd.data.dataset import Inputs, Scope
from dcase_asd.detection.recipe.schema import SYSTEM_NAME, AnyMember, parse_member
from dcase_asd.detection.recipe.settings import with_settings
from dcase_asd.detection.records import Tuning
from dcase_asd.detection.thresholds import ThresholdRule
from dcase_asd.support.yaml_files import Schema


class Description(Schema):
    """A system in words, under the keys of meta.yaml's `system.description`."""

    input_sampling_rate: str = "16kHz"
    data_augmentation: str | None = None
    front_end: str | None = None
    acoustic_features: str
    embeddings: str | None = None
    machine_learning_method: str
    aggregation_method: str | None = None
    domain_adaptation_method: str | None = None
    domain_generalization_method: str | None = None
    ensemble_method_subsystem_count: int | None = None
    decision_making: str | None = None
    attribute_usage: str | None = None
    external_data_usage: str | None = None
    development_data_usage: str = "development"


class Labels(NamedTuple):
    """A user's table of labels. The workspace keeps its content under the digest."""

    file: str
    digest: str


class SystemRecord(Schema):
    """A recipe with its settings applied. Its runs differ only in their seeds."""

    name: str = Field(pattern=f"^{SYSTEM_NAME}$")  # as on the leaderboard, such as lenet-mixup+epochs=8
    recipe_name: str
    summary: str
    settings: tuple[str, ...]  # the key=value pairs that changed the recipe
    recipe: dict[str, Any]  # in full, so that the system outlives the recipe's file
    identity: str
    description: Description
    external_models: tuple[str, ...] = ()  # Hugging Face names, or folders, of pre-trained models
    inputs: Inputs = Inputs()
    plugins: tuple[str, ...] = ()  # the names of their files
    is_opaque: bool = False  # it may use external data or augmentation that the description does not show
    labels: Labels | None = None
    # The identities, by name, of earlier systems that differ only in their threshold. Their models serve this one too.
    same_scores: dict[str, str] = Field(default_factory=dict)

    @property
    def key(self) -> tuple[str, str, str | None]:
        """Two systems with one key are the same."""
        return self.identity, self.recipe_name, self.labels and self.labels.digest

    @property
    def finished_members(self) -> list[AnyMember]:
        """Those of a fusion that are not trained with it. It takes no plug-in to read them."""
        return [parse_member(member) for member in self.recipe.get("members", ()) if "recipe" not in member]

    @property
    def reads_test_clips(self) -> bool:
        """Whether fitting it does."""
        return self.recipe.get("weights") == "tuned" or self.recipe.get("standardise") == "test"

    def threshold_rule(self, dataset: str, machine: str) -> ThresholdRule:
        exceptions = self.recipe.get("editions", {}).get(dataset, {}) | self.recipe.get("machines", {}).get(machine, {})
        own = {key: value for key, value in exceptions.items() if key.partition(".")[0] == "threshold"}
        return ThresholdRule(**with_settings({"threshold": self.recipe["threshold"]}, own, self.name)["threshold"])


class ModelStamp(Schema):
    """What the plan said of a model when it was saved, so that commands can use it without its recipe."""

    scope: Scope
    sections: tuple[Section, ...]  # which it scores
    scores_key: str  # all that its scores depend on, which its thresholds are not part of
    tuning: Tuning | None = None


class ClipNotes(Schema):
    """What the sound of a score file's clips says about how to read their scores. Clips are given by name."""

    target: tuple[str, ...] = ()  # those that are taken to be of the target domain
    no_verdict: dict[str, str] = Field(default_factory=dict)  # why a score says nothing about a fault
    unheard: dict[str, str] = Field(default_factory=dict)  # why a channel or a band is no part of the score


class Stamp(Schema):
    """What a file was made from. It lies beside the file, and counts only while the file has this digest."""

    format: int | None = None
    digest: str
    made_from: str
    model: ModelStamp | None = None  # only for a model's file
    clips: ClipNotes = ClipNotes()  # only for a score file
