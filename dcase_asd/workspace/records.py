"""The JSON records of a workspace and of a saved model. A change to their meaning needs a new `FORMAT`."""

import json
from typing import Any

from pydantic import Field

from dcase_asd.data.dataset import Scope
from dcase_asd.errors import UserError
from dcase_asd.scoring.thresholds import Threshold
from dcase_asd.training.settings import Epoch
from dcase_asd.yaml_files import Schema

FORMAT = 1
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


class HeldOutScore(Schema):
    """The score of a normal training clip under a model that was not fitted on it."""

    machine: str
    section: int
    name: str
    score: float


class Calibration(Schema):
    """The threshold of one section."""

    machine: str
    section: int
    threshold: Threshold


class ModelRecord(Schema):
    """The JSON in a saved model's header."""

    format: int = FORMAT
    dataset: str
    seed: int
    recipe: dict[str, Any]  # as it applies to this model's edition and machine type
    trained_on: Scope
    training_data: str  # the fingerprint of the training clips
    versions: dict[str, str]
    parameters: int  # of the networks, with the running statistics of batch normalisation
    classes: tuple[tuple[str, int, str | None, str], ...] = ()  # machine type, section, domain, attributes
    window_frames: int = Field(0, ge=0, le=2**26)
    feature_size: int = Field(0, ge=0, le=2**16)
    history: tuple[Epoch, ...] = ()
    clips: tuple[tuple[str, int, str], ...] = ()  # machine type, section and name of each training clip, in order
    held_out: tuple[HeldOutScore, ...]
    calibrations: tuple[Calibration, ...]
    members: tuple["ModelRecord", ...] = ()  # of an ensemble


def parse_versioned(content: bytes | str, origin: object) -> dict[str, Any]:
    """Parse a record that carries the format number, refusing those of later releases."""
    try:
        record = json.loads(content)
        number = int(record["format"])
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise UserError(f"{origin} is damaged, or was not written by dcase-asd.") from error
    if number > FORMAT:
        raise UserError(f"{origin} has format {number}, and this dcase-asd reads up to {FORMAT}. Upgrade dcase-asd.")
    return record
