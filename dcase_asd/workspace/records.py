"""The JSON records of a workspace."""

from typing import Any, Literal

from pydantic import Field

from dcase_asd.challenge.editions import Section
from dcase_asd.data.dataset import Inputs, Scope
from dcase_asd.detection.thresholds import ThresholdRule
from dcase_asd.support.formats import FORMAT
from dcase_asd.support.yaml_files import Schema

SYSTEM_NAME = r"\w[\w.+=-]*"  # it is also a folder's name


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


class FusedSystem(Schema):
    """What `fuse` was given, so that it can be repeated."""

    members: tuple[str, ...]  # SYSTEM@SEED, or the absolute path of a folder
    weights: tuple[float, ...]
    standardise: Literal["training", "test"]
    threshold: ThresholdRule = ThresholdRule()
    caveat: str = ""  # shown with its development results


class SystemRecord(Schema):
    """A recipe with its settings applied. Its runs differ only in their seeds."""

    format: int = FORMAT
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
    fused: FusedSystem | None = None  # for a system that `fuse` made


class ModelStamp(Schema):
    """What the plan said of a model when it was saved, so that commands can use it without its recipe."""

    scope: Scope
    sections: tuple[Section, ...]  # which it scores
    scores_key: str  # all that its scores depend on, which its thresholds are not part of


class ClipNotes(Schema):
    """What the sound of a score file's clips says about how to read their scores. Clips are given by name."""

    target: tuple[str, ...] = ()  # those that are taken to be of the target domain
    no_verdict: dict[str, str] = Field(default_factory=dict)  # why a score says nothing about a fault


class Stamp(Schema):
    """What a file was made from. It lies beside the file, and counts only while the file has this digest."""

    digest: str
    made_from: str
    model: ModelStamp | None = None  # only for a model's file
    clips: ClipNotes = ClipNotes()  # only for a score file
