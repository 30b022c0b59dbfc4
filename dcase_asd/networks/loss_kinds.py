"""The losses as a recipe names them. Reading a recipe must not import torch, so each is built on demand."""

import math
from typing import TYPE_CHECKING, ClassVar, Self

from pydantic import Field

from dcase_asd.support.components import Component

if TYPE_CHECKING:
    from torch import nn


class Loss(Component):
    family: ClassVar[str] = "loss"

    def build(self, size: int, classes: int) -> "nn.Module":
        """A module from embeddings (batch, size) and class weights (batch, classes) to a scalar."""
        raise NotImplementedError

    def with_defaults(self, **of_network: object) -> Self:
        """With the network's values for the settings that were left open."""
        return self


class CrossEntropy(Loss):
    kind: str = "cross-entropy"
    smoothing: float = Field(0.0, ge=0, lt=1)  # of the labels

    def build(self, size: int, classes: int) -> "nn.Module":
        from dcase_asd.networks.losses import LinearCrossEntropy

        return LinearCrossEntropy(size, classes, self.smoothing)


class OnSphere(Loss):
    scale: float | None = Field(None, gt=0)  # of the cosines

    def with_defaults(self, **of_network: object) -> Self:
        left_open = {name: value for name, value in of_network.items() if getattr(self, name, False) is None}
        return self.model_copy(update=left_open)


class ArcFace(OnSphere):
    kind: str = "arcface"
    margin: float = Field(0.7, ge=0, le=math.pi / 2)  # radians; the default is STgram-MFN's
    train_centres: bool | None = None

    def build(self, size: int, classes: int) -> "nn.Module":
        from dcase_asd.networks.losses import ArcFaceLoss

        return ArcFaceLoss(size, classes, self.scale or 30.0, self.margin, self.train_centres is not False)

    def describe(self) -> str:
        return "ArcFace"


class WithSubClusters(OnSphere):
    sub_clusters: int | None = Field(None, ge=2, le=256)  # for AdaProj, the vectors of a class's subspace

    def _count_and_scale(self, classes: int) -> tuple[int, float]:
        count = self.sub_clusters or 16
        return count, self.scale or math.sqrt(2) * math.log(classes * count - 1)


class SubClusterAdaCos(WithSubClusters):
    kind: str = "sub-cluster-adacos"
    train_centres: bool | None = None

    def build(self, size: int, classes: int) -> "nn.Module":
        from dcase_asd.networks.losses import AdaCosLoss

        return AdaCosLoss(size, classes, *self._count_and_scale(classes), self.train_centres is not False)

    def describe(self) -> str:
        return "sub-cluster AdaCos"


class AdaProj(WithSubClusters):
    kind: str = "adaproj"

    def build(self, size: int, classes: int) -> "nn.Module":
        from dcase_asd.networks.losses import AdaProjLoss

        return AdaProjLoss(size, classes, *self._count_and_scale(classes), trainable=False)  # random, and they stay so

    def describe(self) -> str:
        return "AdaProj"
