"""Losses that pull an embedding towards its class on the unit sphere, and feature exchange (Wilkinghoff, 2024)."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional


def in_fp32(loss: nn.Module, embeddings: Tensor, classes: Tensor) -> Tensor:
    """Three digits are too few for a cosine, whatever the network is trained in."""
    with torch.autocast(embeddings.device.type, enabled=False):
        return loss(embeddings.float(), classes)


class LinearCrossEntropy(nn.Linear):
    def __init__(self, size: int, classes: int, smoothing: float) -> None:
        super().__init__(size, classes)
        self.smoothing = smoothing

    def forward(self, embeddings: Tensor, classes: Tensor) -> Tensor:  # type: ignore[override]
        return functional.cross_entropy(super().forward(embeddings), classes, label_smoothing=self.smoothing)


class AngularLoss(nn.Module):
    """A cross-entropy on the cosines between an embedding and each class's centres."""

    def __init__(self, size: int, classes: int, per_class: int, scale: float, trainable: bool) -> None:
        super().__init__()
        self.centres = nn.Parameter(nn.init.xavier_uniform_(torch.empty(classes * per_class, size)), trainable)
        self.scale = scale  # fixed, because adapting it is known to diverge

    def forward(self, embeddings: Tensor, classes: Tensor) -> Tensor:
        """:param embeddings: (batch, size). :param classes: (batch, classes) weights."""
        centres = functional.normalize(self.centres)
        cosines = (functional.normalize(embeddings) @ centres.T).unflatten(1, (classes.shape[1], -1))
        return functional.cross_entropy(self.logits(cosines, centres, classes), classes)

    def logits(self, cosines: Tensor, centres: Tensor, classes: Tensor) -> Tensor:
        """From (batch, classes, centres of a class) to (batch, classes)."""
        raise NotImplementedError


class AdaCosLoss(AngularLoss):
    """Sub-cluster AdaCos (Wilkinghoff, 2021)."""

    def logits(self, cosines: Tensor, centres: Tensor, classes: Tensor) -> Tensor:
        return (self.scale * cosines).logsumexp(dim=2)


class AdaProjLoss(AngularLoss):
    """The cosine between an embedding and its projection onto the vectors of a class (Wilkinghoff, 2024)."""

    def logits(self, cosines: Tensor, centres: Tensor, classes: Tensor) -> Tensor:
        projections = torch.einsum("bcj,cjs->bcs", cosines, centres.unflatten(0, cosines.shape[1:]))
        return self.scale * cosines.square().sum(dim=2) / projections.norm(dim=2).clamp(min=1e-12)


class ArcFaceLoss(AngularLoss):
    """The angle to the own class counts as larger by a margin (Deng et al., 2019). Mixup shares the margin out."""

    def __init__(self, size: int, classes: int, scale: float, margin: float, trainable: bool) -> None:
        super().__init__(size, classes, 1, scale, trainable)
        self.margin = margin

    def logits(self, cosines: Tensor, centres: Tensor, classes: Tensor) -> Tensor:
        plain = cosines[:, :, 0]
        sines = (1 - plain.square()).clamp(min=1e-12).sqrt()
        widened = plain * math.cos(self.margin) - sines * math.sin(self.margin)
        # Past 180 degrees the cosine would rise again.
        widened = torch.where(plain > -math.cos(self.margin), widened, plain - self.margin * math.sin(self.margin))
        return self.scale * plain.lerp(widened, classes)


def exchange_features(branches: Sequence[Tensor], classes: Tensor) -> tuple[Tensor, Tensor]:
    """Half the items keep their first branch and take each other branch from another item.

    Returns embeddings (batch, branches * size), and labels (batch, (branches + 1) * classes): an untouched item's in
    block 0, and otherwise in block k that of the item which gave branch k.
    """
    draws = torch.rand(len(branches), len(classes), device=classes.device)
    exchanged = (draws[0] < 0.5)[:, None]
    donors = [torch.arange(len(classes), device=classes.device), *draws[1:].argsort(dim=1)]
    embeddings = [torch.where(exchanged, branch[donor], branch) for branch, donor in zip(branches, donors, strict=True)]
    labels = [classes * ~exchanged, *(classes[donor] * exchanged / len(branches) for donor in donors)]
    return torch.cat(embeddings, dim=1), torch.cat(labels, dim=1)
