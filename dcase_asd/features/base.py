"""What every kind of features has in common."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PrivateAttr

from dcase_asd.data.dataset import SAMPLE_RATE, Segment
from dcase_asd.data.embedding_files import is_embedding
from dcase_asd.features.mel import MelBank, MelFilters, build_filters
from dcase_asd.support.components import Component
from dcase_asd.support.errors import UserError

Array = NDArray[np.float32]
Embeddings = NDArray[np.floating[Any]]  # (clips, bands, size)
Extractor = Callable[[Array], Array]

SAFE_HZ = 7250  # resampling to 16 kHz dampens what lies above


class Features(Component):
    """Turns one clip's sound into a matrix: (frames, size) over time, or (bands, size) if it is pooled."""

    family: ClassVar[str] = "features"
    pooled: ClassVar[bool] = False  # already one embedding per clip, whose rows are bands and not frames

    channel: int = Field(0, ge=0)  # nothing is mixed down; in two-channel editions 0 is the near microphone
    cancel_far: bool | Literal["auto"] = False  # auto: in two-channel editions
    # Remove the DC offset and all above `SAFE_HZ`, and scale to one level. The recorder then makes no difference.
    normalise: bool = False

    _saved_filters: dict[str, MelFilters] = PrivateAttr(default_factory=dict)

    def extractor(self, device: str) -> Extractor:
        """A function from samples, shaped (samples,), to the matrix. Several threads call it at once."""
        raise NotImplementedError

    def source(self, segment: Segment) -> Segment:
        """The segment that these features of a clip are read from."""
        if is_embedding(segment.file):
            raise UserError(
                f"{segment.file} is a stored embedding, and '{self.kind}' features need audio. "
                "Use a recipe for embeddings, such as embedding-knn."
            )
        return segment

    def embedding_folder(self) -> str | None:
        return None

    def embed(self, matrix: Array) -> Array:
        """A clip's embedding where there is no network, shaped (bands, size)."""
        return matrix if self.pooled else matrix.mean(axis=0, keepdims=True)

    @property
    def smooth_ends(self) -> bool:
        """See `read_audio`. The reports' features do without, as their authors' did."""
        return self.normalise

    @property
    def top_hz(self) -> int:
        return SAFE_HZ if self.normalise else SAMPLE_RATE // 2

    def mel_banks(self) -> tuple[MelBank, ...]:
        """The banks whose `filters` it uses. Their weights are saved with a model."""
        return ()

    def filters(self, bank: MelBank) -> MelFilters:
        return self._saved_filters.get(bank.name) or build_filters(bank)

    def with_filters(self, weights: Mapping[str, Array]) -> Self:
        """A copy that uses a saved model's filter weights, given by the name of their bank."""
        copy = self.model_copy()
        copy._saved_filters = {name: MelFilters(array) for name, array in weights.items()}
        return copy

    def parameter_count(self) -> int:
        return 0

    def external_model(self) -> str | None:
        return None


class Waveform(Features):
    """The samples themselves, as frames of size 1, for networks that make their own spectra."""

    kind: str = "waveform"

    def extractor(self, device: str) -> Extractor:
        return lambda samples: samples[:, None]
