"""A pre-trained encoder with low-rank adapters, as a recipe names it. This module must not import torch."""

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field

from dcase_asd.encoders import sources
from dcase_asd.networks.specs import LOSS_NAMES, Classes, ClassifierSpec, Frames, Loss, Shape, Width
from dcase_asd.scoring.base import Output

if TYPE_CHECKING:
    from dcase_asd.networks.base import Network


class LoraSpec(ClassifierSpec):
    outputs: ClassVar[tuple[Output, ...]] = ("embed",)
    needs_waveform: ClassVar[bool] = True
    bf16_devices: ClassVar[tuple[str, ...]] = ("cuda",)

    kind: str = "lora"
    frames: Frames | None = 160_000
    classes: Classes = "attributes"
    model: str = "BEATs_iter3.pt"  # a name on the hub, a folder, or a BEATs checkpoint file
    revision: str = "main"
    layer: int = -1  # 1 is the first transformer layer's output, and -1 the last's
    rank: Width = 64
    alpha: float = Field(8.0, gt=0)  # an adapter's output is scaled by alpha / rank
    adapt: tuple[str, ...] = Field((), max_length=16)  # linear layers by name; by default, the query and value ones
    pooling: Literal["attentive", "class-token", "mean"] = "attentive"
    size: Width = 256  # of the embedding that the loss sees
    loss: Loss = "sub-cluster-adacos"
    sub_clusters: int = Field(16, ge=2, le=256)
    # What the scorer gets: that embedding, or the adapted encoder's tokens, pooled over time in each band.
    embedding: Literal["head", "bands"] = "head"
    deviation_power: float = Field(4.0, ge=0, le=64)  # for bands; 0 is the plain mean

    def build(self, shape: Shape) -> "Network":
        from dcase_asd.networks.lora import LoraNetwork

        return LoraNetwork(self, shape)

    def external_model(self) -> str:
        return sources.public_name(self.model)

    def files(self) -> list[Path]:
        return sources.local_files(self.model)

    def full_version(self) -> str:
        sources.require_checkpoint(self.model)
        return super().full_version()

    def describe(self) -> str:
        return f"pre-trained audio encoder fine-tuned by LoRA with {LOSS_NAMES[self.loss]}"
