"""The clip to be explained, with its detector and that detector's training clips."""

from dataclasses import dataclass
from typing import NamedTuple

from dcase_asd.challenge.editions import Group
from dcase_asd.data.dataset import Dataset, Segment
from dcase_asd.detection.detector import Detector
from dcase_asd.evaluation.explanation.picture import Panel, Spectrogram
from dcase_asd.features.channels import read_signal
from dcase_asd.features.feature_set import FeatureSet
from dcase_asd.features.log_mel import LogMel


class Findings(NamedTuple):
    panels: list[Panel]
    sentence: str


@dataclass(frozen=True)
class ExplainedClip:
    segment: Segment
    group: Group
    features: FeatureSet  # of this clip alone
    detector: Detector
    dataset: Dataset | None  # None where the training audio is not at hand

    def spectrogram(self, title: str, segment: Segment) -> Spectrogram:
        """On the recipe's frames and bands, but without its offset, which would hide all that is quiet."""
        features = self.detector.features
        shown = features.model_copy(update={"offset": 0.0}) if isinstance(features, LogMel) else LogMel()
        values = shown.spectrogram(read_signal(segment, features))
        rate = features.heard.rate
        return Spectrogram(title, values, shown.hop / rate, top_hz=shown.top_hz, rate=rate)

    def training_clip(self, number: int) -> tuple[str, Segment | None]:
        """The name of one of the detector's training clips, and its sound if that is at hand."""
        wanted = self.detector.record.clips[number]
        for clip in self.dataset.clips if self.dataset else ():
            if self.dataset and clip.split == "train" and (clip.machine, clip.section, clip.name) == wanted:
                return clip.name, self.dataset.segment(clip) if self.dataset.file(clip).exists() else None
        return wanted.name, None
