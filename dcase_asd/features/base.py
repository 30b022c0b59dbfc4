"""What every kind of features has in common."""

from collections.abc import Callable
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from dcase_asd.components import Component

Array = NDArray[np.float32]
Extractor = Callable[[Array], Array]


class Features(Component):
    """Turns one clip's sound into a matrix: (frames, size) over time, or (bands, size) if it is pooled."""

    family: ClassVar[str] = "features"
    pooled: ClassVar[bool] = False  # already one embedding per clip, so that no network can follow

    channel: int = Field(0, ge=0)  # nothing is mixed down; in two-channel editions 0 is the near microphone
    cancel_far: bool | Literal["auto"] = False  # auto: in two-channel editions

    def extractor(self, device: str) -> Extractor:
        """A function from samples, shaped (samples,), to the matrix. Several threads call it at once."""
        raise NotImplementedError

    def embed(self, matrix: Array) -> Array:
        """A clip's embedding where there is no network, shaped (bands, size)."""
        return matrix if self.pooled else matrix.mean(axis=0, keepdims=True)

    def parameter_count(self) -> int:
        return 0

    def external_model(self) -> str | None:
        return None


class Waveform(Features):
    """The samples themselves, as frames of size 1, for networks that make their own spectra."""

    kind: str = "waveform"

    def extractor(self, device: str) -> Extractor:
        return lambda samples: samples[:, None]
