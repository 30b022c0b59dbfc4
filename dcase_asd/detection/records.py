"""What a saved model says about itself."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field

from dcase_asd.challenge.editions import Domain, Section, StoredRules
from dcase_asd.data.dataset import Scope
from dcase_asd.data.windowing import Windowing
from dcase_asd.detection.domains import DomainClassifier
from dcase_asd.detection.recipe.schema import FusionRule
from dcase_asd.detection.table import HeldOutScore
from dcase_asd.detection.thresholds import Calibration, Threshold, ThresholdRule, calibrate
from dcase_asd.features.profile import EmbeddingProfile, Profile
from dcase_asd.monitoring.usual_sound import UsualSound
from dcase_asd.networks.training.settings import Epoch
from dcase_asd.support.yaml_files import Schema

_TINY = 2**-10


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


class StoredInput(NamedTuple):
    """The stored embeddings that a detector was trained on."""

    shape: tuple[int, int]
    gain: float = 1.0  # a power of two that lifts tiny values above the scorers' floors, and so changes no ranking

    @classmethod
    def of(cls, profiles: Sequence[Profile]) -> "StoredInput | None":
        if not isinstance(profiles[0], EmbeddingProfile):
            return None
        spread = float(np.array([profile.outline for profile in profiles], np.float64).std(axis=0).mean())
        return cls(profiles[0].shape, 2.0 ** min(100, -round(math.log2(spread))) if 0 < spread < _TINY else 1.0)


class ModelRecord(Schema):
    """What detectors and fusions have in common."""

    rules: StoredRules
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

    @property
    def tells_domains(self) -> bool:
        return True

    def with_threshold(self, rule: ThresholdRule, sections: Iterable[Section]) -> Self:
        """With thresholds from its held-out scores. Without any, it keeps those that it has."""
        usable = rule if self.tells_domains else rule.model_copy(update={"per_domain": False})
        calibrations = calibrate(usable, self.held_out, sections) if self.held_out else self.calibrations
        recipe = self.recipe | {"threshold": rule.model_dump(mode="json")}
        return self.model_copy(update={"recipe": recipe, "calibrations": calibrations})


class DetectorRecord(ModelRecord):
    components: dict[str, str]  # the `full_version` of the features, the network and the scorer
    classes: tuple[ClassName, ...] = ()
    window_frames: int = Field(0, ge=0, le=2**26)
    feature_size: int = Field(0, ge=0, le=2**16)
    history: tuple[Epoch, ...] = ()
    clips: tuple[TrainingClip, ...] = ()  # in the order in which the network and the scorer got them
    stored: StoredInput | None = None  # None if it reads audio
    sounds: tuple[SectionSound, ...] = ()
    windowing: Windowing | None = None  # for a detector that has no `sounds` to tell it

    @property
    def detectors(self) -> tuple["DetectorRecord", ...]:
        return (self,)


class Scale(NamedTuple):
    """How one member's scores are brought to a common scale, and how much they count there."""

    mean: float
    spread: float
    weight: float


class Tuning(NamedTuple):
    """Official scores on the development set, as fractions."""

    fitted: float  # of the weights on the machine types that chose them, which is optimistic
    left_out: float  # with each machine type scored by weights that the other types chose
    equal: float  # with equal weights

    def __str__(self) -> str:
        return (
            f"its weights were tuned on the development labels, where it scores {100 * self.fitted:.2f}. On machine "
            f"types left out of the search it scores {100 * self.left_out:.2f}, and with equal weights "
            f"{100 * self.equal:.2f}. Expect the left-out figure on new machine types."
        )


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
    members: tuple["DetectorRecord | FusionRecord", ...] = ()  # those in this file, which come first
    of_parts: bool = False  # its members are one recipe's detectors for several channels or bands
    linked: tuple[LinkedModel, ...] = ()  # systems of the workspace, and outside scores
    tuning: Tuning | None = None

    def scales_of(self, section: Section) -> tuple[Scale, ...]:
        return next(one.scales for one in self.scales if Section.of(one) == section)

    @property
    def tells_domains(self) -> bool:
        """Only a detector can tell a hidden domain from a clip's sound."""
        return self.rules.domains == "known" or bool(self.members) or any(link.path for link in self.linked)

    @property
    def detectors(self) -> tuple[DetectorRecord, ...]:
        return tuple(detector for member in self.members for detector in member.detectors)


AnyRecord = DetectorRecord | FusionRecord
