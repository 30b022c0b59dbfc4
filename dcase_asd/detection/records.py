"""What a saved model says about itself."""

from typing import Any, NamedTuple

from pydantic import Field

from dcase_asd.challenge.editions import Domain, Edition, Section
from dcase_asd.data.dataset import Scope
from dcase_asd.detection.domains import DomainClassifier
from dcase_asd.detection.scales import FusionRule, Scale
from dcase_asd.detection.table import HeldOutScore
from dcase_asd.detection.thresholds import Calibration, Threshold
from dcase_asd.monitoring.usual_sound import UsualSound
from dcase_asd.networks.training.settings import Epoch
from dcase_asd.support.formats import FORMAT
from dcase_asd.support.yaml_files import Schema


class ClassName(NamedTuple):
    """One class of a classifier."""

    machine: str
    section: int
    domain: Domain | None
    attributes: str


class TrainingClip(NamedTuple):
    machine: str
    section: int
    name: str


class SectionSound(Schema):
    """What a detector knows of one section's training sound, besides what it scores with."""

    machine: str
    section: int
    usual: UsualSound | None  # None for stored embeddings
    domains: DomainClassifier | None  # None without clips of both domains
    silent: tuple[str, ...]  # these two name the training clips that were set aside
    copies: tuple[str, ...]
    most_unusual: tuple[str, ...]  # the training clips with the highest scores, highest first


class ModelRecord(Schema):
    """What detectors and fusions have in common."""

    format: int = FORMAT
    edition: Edition
    seed: int
    recipe: dict[str, Any]  # as it applies to this model's edition and machine type
    trained_on: Scope
    training_data: str  # the fingerprint of the training clips
    versions: dict[str, str]  # of the libraries
    parameters: int  # of the networks, with the running statistics of batch normalisation
    held_out: tuple[HeldOutScore, ...]
    calibrations: tuple[Calibration, ...]

    @property
    def thresholds(self) -> dict[Section, Threshold]:
        """One for each section that the model scores."""
        return {Section.of(one): one.threshold for one in self.calibrations}


class DetectorRecord(ModelRecord):
    # The `full_version` of the features, the network and the scorer. None in format 1, which did not record them.
    components: dict[str, str] | None
    classes: tuple[ClassName, ...] = ()
    window_frames: int = Field(0, ge=0, le=2**26)
    feature_size: int = Field(0, ge=0, le=2**16)
    history: tuple[Epoch, ...] = ()
    clips: tuple[TrainingClip, ...] = ()  # in the order in which the network and the scorer got them
    stored_shape: tuple[int, int] | None = None  # of the stored embeddings that it was trained on
    sounds: tuple[SectionSound, ...] = ()  # empty in format 1

    @property
    def detectors(self) -> tuple["DetectorRecord", ...]:
        return (self,)


class SectionScales(Schema):
    machine: str
    section: int
    scales: tuple[Scale, ...]  # one for each member that scores the section, in their order


class LinkedModel(Schema):
    """A member of a fusion that stays in its own run."""

    path: str | None  # from the fusion's folder; None for score files from outside
    digest: str


class FusionRecord(ModelRecord):
    rule: FusionRule
    scales: tuple[SectionScales, ...]
    members: tuple[DetectorRecord, ...] = ()  # those in this file, for an ensemble recipe
    linked: tuple[LinkedModel, ...] = ()  # those of a system that `fuse` made

    @property
    def detectors(self) -> tuple[DetectorRecord, ...]:
        return self.members


AnyRecord = DetectorRecord | FusionRecord
