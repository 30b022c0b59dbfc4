"""What every kind of features has in common."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PrivateAttr, model_validator

from dcase_asd.data.dataset import SAMPLE_RATE, Segment
from dcase_asd.data.embedding_files import is_embedding
from dcase_asd.features.mel import MelBank, MelFilters, build_filters
from dcase_asd.support.components import Component
from dcase_asd.support.errors import UserError

Array = NDArray[np.float32]
Embeddings = NDArray[np.floating[Any]]  # (clips, bands, size)
Extractor = Callable[[Array], Array]
BatchExtractor = Callable[[Array], Sequence[Array]]

SAFE_HZ = 7250  # resampling to 16 kHz dampens what lies above


class Band(NamedTuple):
    """The frequencies that a detector judges, and the rate at which it reads the sound."""

    rate: int = SAMPLE_RATE
    low_hz: int = 0
    top_hz: int = SAFE_HZ


class Features(Component):
    """Turns one clip's sound into a matrix: (frames, size) over time, or (bands, size) if it is pooled."""

    family: ClassVar[str] = "features"
    pooled: ClassVar[bool] = False  # already one embedding per clip, whose rows are bands and not frames

    # Nothing is mixed down; in two-channel editions 0 is the near microphone.
    # all: a detector for each channel of one's own recordings, and channel 0 in an edition.
    channel: Annotated[int, Field(ge=0)] | Literal["all"] = 0
    # Several channels for one detector, in place of `channel`. The extractor then gets (channels, samples).
    channels: tuple[Annotated[int, Field(ge=0)], ...] | None = Field(None, min_length=1, max_length=64)
    cancel_far: bool | Literal["auto"] = False  # auto: in two-channel editions
    # Remove the DC offset and all above `SAFE_HZ`, and scale to one level. The recorder then makes no difference.
    normalise: bool = False

    _saved_filters: dict[str, MelFilters] = PrivateAttr(default_factory=dict)

    @model_validator(mode="after")
    def _channels_agree(self) -> Self:
        if self.has_channels and len(set(self.channel_numbers)) < len(self.channel_numbers):
            raise ValueError("channels names a channel twice")
        if self.has_channels and (self.cancel_far is True or self.channel not in (0, "all")):
            raise ValueError("channels cannot be combined with channel or with cancel_far: true")
        return self

    def extractor(self, device: str) -> Extractor:
        """A function from samples to the matrix. Several threads call it at once.

        It gets (samples,), or with `channels` (channels, samples), and may then return a matrix for each.
        """
        raise NotImplementedError

    def batch_extractor(self, device: str) -> BatchExtractor | None:
        """The same for several clips of one length, stacked on a first axis; None unless that is faster there."""
        return None

    def parts(self, channels: int = 1, rate: int = SAMPLE_RATE) -> list[Self]:
        """The features of each channel and band that is to be heard in such recordings. Each gets a detector."""
        count = 1 if self.cancel_far is True or self.has_channels else channels
        numbers = range(count) if self.channel == "all" else [self.channel]
        return [self.model_copy(update={"channel": number}) for number in numbers]

    @property
    def has_channels(self) -> bool:
        return isinstance(self.channels, tuple | list)  # a plug-in may have a number of this name

    @property
    def channel_numbers(self) -> tuple[int, ...]:
        """Of the channels that the extractor gets."""
        return tuple(self.channels or ()) if self.has_channels else (0 if self.channel == "all" else self.channel,)

    @property
    def channel_number(self) -> int:
        """The one whose sound tells whether a clip can be judged."""
        return self.channel_numbers[0]

    @property
    def heard(self) -> Band:
        return Band()

    @property
    def ignores_recorder(self) -> bool:
        """Whether they stay the same with a DC offset, and at any sample rate that holds their band."""
        return self.normalise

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
        return self.ignores_recorder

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
    """The samples themselves, as frames of one value for each channel, for networks that make their own spectra."""

    kind: str = "waveform"

    def extractor(self, device: str) -> Extractor:
        return lambda samples: samples[..., None]


def for_each_channel(extractor: Extractor) -> Extractor:
    return lambda samples: extractor(samples) if samples.ndim == 1 else np.stack([*map(extractor, samples)])
