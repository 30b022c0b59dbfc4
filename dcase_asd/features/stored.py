"""Embeddings that were computed elsewhere, in place of features from audio."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
from pydantic import field_validator

from dcase_asd.challenge.metrics import Floats
from dcase_asd.data.dataset import Segment
from dcase_asd.data.embedding_files import is_embedding, read_embedding
from dcase_asd.features.base import Array, Features
from dcase_asd.features.feature_set import FeatureSet
from dcase_asd.support.errors import UserError

_POOL = "If the rows are frames, pool them with --set features.pooling=mean or max."
_TRANSPOSE = "Save them as (frames, size), and add --set features.pooling=mean."
_SAMPLED_CLIPS = 32
_FEWEST_FRAMES, _FEWEST_VALUES = 4, 16
_MOST_BANDS = {64: 64, 256: 16}  # by the least number of values in each; no encoder or spectrum has more


class StoredEmbeddings(Features):
    pooled: ClassVar[bool] = True

    kind: str = "embeddings"
    folder: str | None = None  # a tree of .npy files beside the audio. Without it, they stand in for the audio
    # Over a file's rows, if they are frames; none reads them as bands. So does the default, unless they look like time.
    pooling: Literal["mean", "max", "none"] | None = None

    @field_validator("folder", mode="before")
    @classmethod
    def _as_text(cls, folder: object) -> object:
        return str(folder) if isinstance(folder, int) else folder  # YAML reads a folder called 2027 as a number

    def source(self, segment: Segment) -> Segment:
        if self.folder and segment.embeddings is not None:
            if self.folder not in segment.embeddings:
                raise UserError(f"{self.folder} has no embedding for {segment.file}.")
            return segment.embeddings[self.folder]
        if not is_embedding(segment.file):
            raise UserError(
                f"This recipe reads stored embeddings, and {segment.file} is audio. Give the clips' .npy files in "
                "its place, or for a prepared data set their folder with --set features.folder=DIR."
            )
        return segment

    def read(self, file: Path) -> Array:
        rows = read_embedding(file)
        if self.pooling == "mean":
            return rows.mean(axis=0, keepdims=True)
        return rows.max(axis=0, keepdims=True) if self.pooling == "max" else rows

    def require_bands(self, segments: Sequence[Segment], stored: FeatureSet) -> None:
        """Refuses training clips whose rows cannot be matched one by one, as bands are."""
        usual = (Counter(stored.lengths.tolist()).most_common(1)[0][0], stored.size)
        for clip in np.flatnonzero(stored.lengths != usual[0]).tolist():
            file = self.source(segments[clip]).file
            raise UserError(f"{file}: shaped {stored[clip].shape}, where the others are {usual}. {_POOL}")
        sample = [stored[clip] for clip in range(0, len(stored), -(-len(stored) // _SAMPLED_CLIPS))]
        if self.pooling is None and len(sample) > 1 and (axis := _axis_of_time(np.array(sample, np.float64))):
            raise UserError(
                f"{self.source(segments[0]).file} and its like are shaped {usual}. Their rows would be read as bands, "
                f"but their {axis} look like moments in time. {_POOL if axis == 'rows' else _TRANSPOSE} To read them "
                "as they are, add --set features.pooling=none."
            )

    def embedding_folder(self) -> str | None:
        return self.folder

    def describe(self) -> str:
        return "embeddings computed outside this toolkit"


def _axis_of_time(embeddings: Floats) -> str | None:
    """`embeddings` is shaped (clips, rows, size)."""
    _, rows, size = embeddings.shape
    if rows >= _FEWEST_FRAMES and size >= _FEWEST_VALUES and _are_moments(embeddings):
        return "rows"
    if size >= _FEWEST_VALUES and rows >= _FEWEST_VALUES and _are_moments(embeddings.transpose(0, 2, 1)):
        return "columns"
    # An encoder marks each token with its position, which gives each row a look of its own, as a band has.
    return "rows" if any(size >= least and rows > most for least, most in _MOST_BANDS.items()) else None


def _are_moments(embeddings: Floats) -> bool:
    """Moments share a pattern. Averaged over clips, one is like the next, while each band has a look of its own."""
    clips, rows, _ = embeddings.shape
    shared = embeddings.mean(axis=1, keepdims=True)
    own = embeddings - shared
    noise = own.var(axis=0, ddof=1).mean()
    look_of_rows = np.square(own.mean(axis=0)).mean() - noise / clips
    pattern = shared.var(axis=2).mean() - noise / rows
    return bool(look_of_rows < 0.1 * noise < pattern)
