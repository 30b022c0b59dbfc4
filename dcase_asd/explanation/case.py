"""The clip to be explained, with its model and the training clips behind that."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from dcase_asd.challenge.editions import Group
from dcase_asd.data.dataset import SAMPLE_RATE, Dataset
from dcase_asd.detectors.model import Model
from dcase_asd.explanation.picture import Panel, Spectrogram
from dcase_asd.features.cache import FeatureSet
from dcase_asd.features.channels import read_signal
from dcase_asd.features.log_mel import LogMel
from dcase_asd.recipe.schema import Recipe


class Findings(NamedTuple):
    panels: list[Panel]
    sentence: str


@dataclass(frozen=True)
class Case:
    clip: Path
    group: Group
    features: FeatureSet  # of this clip alone
    model: Model
    recipe: Recipe
    dataset: Dataset | None  # None where the training audio is not at hand

    def spectrogram(self, title: str, path: Path) -> Spectrogram:
        """On the recipe's frames and bands, but without its offset, which would hide all that is quiet."""
        features = self.recipe.features
        shown = features.model_copy(update={"offset": 0.0}) if isinstance(features, LogMel) else LogMel()
        return Spectrogram(title, shown.spectrogram(read_signal(path, features)), shown.hop / SAMPLE_RATE)

    def training_clip(self, number: int) -> tuple[str, Path | None]:
        """The name of one of the model's training clips, and its file if that is at hand."""
        key = self.model.record.clips[number]
        for clip in self.dataset.clips if self.dataset else ():
            if self.dataset and clip.split == "train" and (clip.machine, clip.section, clip.name) == key:
                file = self.dataset.file(clip)
                return clip.name, file if file.exists() else None
        return key[2], None
