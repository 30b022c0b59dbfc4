"""The networks as a recipe names them. Reading a recipe must not import torch, so each is built on demand."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple

from numpy.typing import NDArray
from pydantic import Field

from dcase_asd.features.encoders import sources
from dcase_asd.features.pooling import Attentive, Pooling
from dcase_asd.networks.loss_kinds import Loss, SubClusterAdaCos
from dcase_asd.support.components import Component

if TYPE_CHECKING:
    from dcase_asd.features.encoders.base import Encoder
    from dcase_asd.networks.base import Network

State = Mapping[str, NDArray[Any]]  # arrays by name, as a model saves them
Output = Literal["score", "log_odds", "embed"]
Classes = Literal["section", "section-domain", "attributes"]
Frames = Annotated[int, Field(ge=1, le=2**22)]
Width = Annotated[int, Field(ge=1, le=4096)]


class Shape(NamedTuple):
    """What a network is built for: windows of (frames, size), and a number of classes."""

    frames: int
    size: int
    classes: int
    channels: int = 1  # of the audio that the features were made from


class NetworkSpec(Component):
    family: ClassVar[str] = "network"
    outputs: ClassVar[tuple[Output, ...]] = ("score", "embed")
    needs_waveform: ClassVar[bool] = False
    # Speed-ups that not every valid network survives. A network gets them only by declaring them.
    bf16_devices: ClassVar[tuple[str, ...]] = ()  # where training uses bf16, if the hardware has it
    channels_last: ClassVar[bool] = False  # for its convolutions, whose outputs `view` then cannot flatten
    graph_safe: ClassVar[bool] = False  # `loss` keeps its shapes and reads no value back, so CUDA can replay it
    gains_from_threads: ClassVar[bool] = True  # whether one model's step is faster on several cores than on one

    frames: Frames | None = None  # of a window; by default, as many as the median training clip has
    hop: Frames | None = None  # from one window to the next; by default they do not overlap

    def build(self, shape: Shape) -> "Network":
        raise NotImplementedError

    def smallest_window(self) -> tuple[int, int]:
        """The fewest frames, and the fewest values in each, that the layers can take."""
        return 1, 1

    def external_model(self) -> str | None:
        """The pre-trained model that it starts from, for meta.yaml."""
        return None


class ClassifierSpec(NetworkSpec):
    """Learns to tell normal clips apart. Each class also belongs to one machine type."""

    outputs: ClassVar[tuple[Output, ...]] = ("score", "log_odds", "embed")

    classes: Classes = "section"
    # For classes: attributes. Where a section's clips have none, its source clips are split into this many clusters.
    pseudo_attributes: int = Field(0, ge=0, le=64)


class Accelerated(NetworkSpec):
    """For a network that survives all three speed-ups."""

    bf16_devices: ClassVar[tuple[str, ...]] = ("cpu", "cuda")
    channels_last: ClassVar[bool] = True
    graph_safe: ClassVar[bool] = True


class LeNetSpec(ClassifierSpec, Accelerated):
    kind: str = "lenet"
    frames: Frames | None = 64
    dropout: float = Field(0.1, ge=0, le=0.95)

    def build(self, shape: Shape) -> "Network":
        from dcase_asd.networks.lenet import LeNet

        return LeNet(shape.classes, self.dropout)

    def smallest_window(self) -> tuple[int, int]:
        return 16, 16

    def describe(self) -> str:
        return "LeNet classifier"


class MobileNetSpec(ClassifierSpec, Accelerated):
    bf16_devices: ClassVar[tuple[str, ...]] = ("cuda",)  # a CPU's depthwise convolutions are slower in it

    kind: str = "mobilenet-v2"
    frames: Frames | None = 64
    hop: Frames | None = 8
    width: float = Field(0.5, gt=0, le=2)

    def build(self, shape: Shape) -> "Network":
        from dcase_asd.networks.mobilenet import MobileNetV2

        return MobileNetV2(shape.classes, self.width)

    def describe(self) -> str:
        return "MobileNetV2 classifier"


class AutoencoderSpec(Accelerated):
    gains_from_threads: ClassVar[bool] = False

    kind: str = "dense-autoencoder"
    frames: Frames | None = 5
    hop: Frames | None = 1
    hidden: tuple[Width, ...] = Field((128, 128, 128, 128), max_length=16)
    bottleneck: Width = 8

    def build(self, shape: Shape) -> "Network":
        from dcase_asd.networks.autoencoder import DenseAutoencoder

        return DenseAutoencoder(shape.frames, shape.size, self.hidden, self.bottleneck)

    def describe(self) -> str:
        return "autoencoder"


class ProtoPNetSpec(Accelerated):
    kind: str = "protopnet"
    pool: int = Field(2, ge=1, le=4)
    prototypes: int = Field(1, ge=1, le=256)
    prototype_shape: tuple[Width, Width] | None = (4, 4)  # frequency, time; null is the whole feature map
    biases: bool = True
    learn_prototypes: bool = True  # if not, they start and stay at the mean of the untrained network's patches
    project_every: int | None = Field(5, ge=1)  # epochs; null never projects

    def build(self, shape: Shape) -> "Network":
        from dcase_asd.networks.protopnet import ProtoPNet

        return ProtoPNet(self, shape)

    def smallest_window(self) -> tuple[int, int]:
        height, length = self.prototype_shape or (1, 1)
        return length * self.pool**4, height * self.pool**4

    def describe(self) -> str:
        return "ProtoPNet" if self.prototype_shape else "deep support vector data description"


class MultiBranchSpec(ClassifierSpec, Accelerated):
    outputs: ClassVar[tuple[Output, ...]] = ("embed",)
    needs_waveform: ClassVar[bool] = True

    kind: str = "multibranch"
    frames: Frames | None = 160_000
    classes: Classes = "attributes"
    fft_sizes: tuple[Annotated[int, Field(ge=64, le=8192)], ...] = Field((256, 1024, 4096), min_length=1, max_length=8)
    loss: Loss = SubClusterAdaCos()
    sub_clusters: int = Field(16, ge=2, le=256)  # these two hold unless the loss sets its own
    train_centres: bool = True
    featex: bool = False

    def build(self, shape: Shape) -> "Network":
        from dcase_asd.networks.multibranch import MultiBranch

        return MultiBranch(self, shape)

    def smallest_window(self) -> tuple[int, int]:
        return 70_016, 1  # the spectrum branch's three convolutions then leave one position

    def describe(self) -> str:
        return f"multi-branch CNN with {self.loss.describe()}" + (" and FeatEx" if self.featex else "")


class LearnedEmbeddingSpec(ClassifierSpec):
    outputs: ClassVar[tuple[Output, ...]] = ("embed",)
    graph_safe: ClassVar[bool] = True
    gains_from_threads: ClassVar[bool] = False

    kind: str = "learned-embedding"
    classes: Classes = "attributes"
    rows: tuple[Annotated[int, Field(ge=0)], int] | None = None  # the first row that it reads, and one past the last
    hidden: tuple[Width, ...] = Field((256, 256), max_length=16)
    size: Width = 128
    loss: Loss = SubClusterAdaCos()
    sub_clusters: int = Field(4, ge=2, le=256)
    scale: float | None = Field(8.0, gt=0)  # of the cosines; null is the loss's own
    swap_share: float = Field(0.25, ge=0, le=1)  # of the training clips, which get a run of another clip's values
    bump_share: float = Field(0.0, ge=0, le=1)  # which get a smooth bump instead. Both are made-up faults

    def build(self, shape: Shape) -> "Network":
        from dcase_asd.networks.learned_embedding import LearnedEmbedding

        return LearnedEmbedding(self, shape)

    def describe(self) -> str:
        return f"multi-layer perceptron with {self.loss.describe()}"


class EncoderSpec(ClassifierSpec):
    """A plug-in's subclass can `build` another network on `load_encoder()`."""

    outputs: ClassVar[tuple[Output, ...]] = ("embed",)
    needs_waveform: ClassVar[bool] = True
    bf16_devices: ClassVar[tuple[str, ...]] = ("cuda",)

    kind: str = "encoder"
    classes: Classes = "attributes"
    model: str = "BEATs_iter3.pt"  # a name on the hub, a folder, or a BEATs checkpoint file
    revision: str = "main"
    layer: int = -1  # 1 is the first transformer layer's output, and -1 the last's
    tune: sources.Tune = "lora"
    rank: Width = 64
    alpha: float = Field(8.0, gt=0)  # an adapter's output is scaled by alpha / rank
    adapt: tuple[str, ...] = Field((), max_length=16)  # linear layers by name; by default, the query and value ones
    pooling: Pooling = Attentive()
    size: Width | None = 256  # of the embedding that the loss sees; null is the pooling's own, without a projection
    loss: Loss = SubClusterAdaCos()
    sub_clusters: int = Field(16, ge=2, le=256)
    # What the scorer gets: that embedding, or the tuned encoder's tokens, pooled over time in each band.
    embedding: Literal["head", "bands"] = "head"
    deviation_power: float = Field(4.0, ge=0, le=64)  # for bands; 0 is the plain mean

    def build(self, shape: Shape) -> "Network":
        from dcase_asd.networks.encoder_network import EncoderNetwork

        return EncoderNetwork(self, shape)

    def load_encoder(self) -> "Encoder":
        from dcase_asd.features.encoders.loading import load_encoder

        return load_encoder(
            self.model, self.revision, tune=self.tune, rank=self.rank, alpha=self.alpha, adapt=self.adapt
        )

    def external_model(self) -> str:
        return sources.public_name(self.model)

    def files(self) -> list[Path]:
        return sources.local_files(self.model)

    def full_version(self) -> str:
        sources.require_checkpoint(self.model)
        return super().full_version()

    def describe(self) -> str:
        if self.is_plugin():
            return self.kind
        way = {"lora": "fine-tuned by LoRA", "all": "fully fine-tuned", "none": "frozen below a head trained"}[
            self.tune
        ]
        return f"pre-trained audio encoder {way} with {self.loss.describe()}"


class LoraSpec(EncoderSpec):
    kind: str = "lora"
    frames: Frames | None = 160_000
