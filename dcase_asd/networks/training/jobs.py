"""One network to train, and the folder that keeps its checkpoint and then its result. No torch."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from dcase_asd.features.feature_set import FeatureSet
from dcase_asd.networks.specs import NetworkSpec, Shape
from dcase_asd.networks.training.figures import Figures
from dcase_asd.networks.training.settings import Epoch, Training
from dcase_asd.support.components import Component
from dcase_asd.support.errors import UserError
from dcase_asd.support.files import digest, fingerprint, write_atomically

Arrays = dict[str, NDArray[Any]]


class TrainingFailedError(UserError):
    """One model could not be trained; those beside it carry on."""


class Report(NamedTuple):
    epochs: float
    status: str


class Examples(NamedTuple):
    """Clips as a network may see them."""

    features: FeatureSet
    classes: NDArray[np.float32]  # (clips, classes)
    is_target: NDArray[np.bool_]  # (clips,)
    frames: int  # of a window
    hop: int
    channels: int = 1  # of the audio

    @property
    def shape(self) -> Shape:
        return Shape(self.frames, self.features.size, self.classes.shape[1], self.channels)


class Snapshot(NamedTuple):
    arrays: Arrays
    history: list[Epoch]
    step: int = 0  # within the epoch after the last of `history`
    figures: Sequence[Figures] = ()  # they hold times, so a result has none

    def save(self, path: Path) -> None:
        header = {"history": [epoch.model_dump() for epoch in self.history], "step": self.step}
        header |= {"figures": self.figures} if self.figures else {}
        header["checksum"] = fingerprint(header, arrays_digest(self.arrays))
        write_atomically(path, safetensors.numpy.save(self.arrays, {"training": json.dumps(header)}))

    @classmethod
    def load(cls, path: Path) -> "Snapshot | None":
        """None if the file is missing or damaged."""
        try:
            with safetensors.safe_open(path, framework="np") as file:
                header = json.loads(file.metadata()["training"])
            arrays, checksum = safetensors.numpy.load_file(path), header.pop("checksum", None)
            history, figures = [Epoch(**epoch) for epoch in header["history"]], header.get("figures", ())
            snapshot = cls(arrays, history, header["step"], [Figures(*one) for one in figures])
        except (FileNotFoundError, safetensors.SafetensorError, KeyError, TypeError, ValueError):
            return None
        return snapshot if checksum in (None, fingerprint(header, arrays_digest(arrays))) else None


@dataclass(frozen=True)
class Job:
    title: str
    folder: Path
    spec: NetworkSpec
    training: Training
    examples: Examples
    held_out: NDArray[np.bool_]  # (clips,)
    seed: int
    unused: NDArray[np.bool_] | None = None  # (clips,): related to a held-out clip, and so not trained on either
    noise: Examples | None = None  # clips to be added as noise
    noisy: Examples | None = None  # all the clips again, once or several times, with noise added to their audio
    kept_epochs: Path | None = None  # a folder that it shares with the trainings that differ only in their length

    @property
    def components(self) -> list[Component]:
        return [self.spec, *self.spec.nested_components(), *self.training.nested_components()]

    @property
    def can_be_replayed(self) -> bool:
        return all(part.can_be_replayed() for part in self.components)

    @property
    def nbytes(self) -> int:
        return sum(one.features.nbytes for one in (self.examples, self.noise, self.noisy) if one)

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint.safetensors"

    def kept_epoch(self, epoch: int) -> Path:
        return (self.kept_epochs or self.folder) / f"epoch-{epoch}.safetensors"

    def latest_state(self) -> Snapshot | None:
        """Its checkpoint, or a kept epoch if that is further on."""
        checkpoint = Snapshot.load(self.checkpoint)
        if checkpoint and "random" not in checkpoint.arrays:  # of an earlier release
            checkpoint = None
        names = (file.stem.removeprefix("epoch-") for file in self.kept_epoch(0).parent.glob("epoch-*.safetensors"))
        for epoch in sorted(map(int, filter(str.isdecimal, names)), reverse=True):
            is_useful = (len(checkpoint.history) if checkpoint else 0) < epoch <= self.training.last_epoch
            if is_useful and (kept := Snapshot.load(self.kept_epoch(epoch))):
                return kept
        return checkpoint


def result_path(folder: Path) -> Path:
    return folder / "network.safetensors"


def arrays_digest(arrays: Mapping[str, NDArray[Any]]) -> str:
    return fingerprint(
        {name: (array.shape, array.dtype.name, digest(array.tobytes())) for name, array in arrays.items()}
    )
