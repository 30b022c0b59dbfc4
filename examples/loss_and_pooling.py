"""A loss and a pooling of one's own, on any encoder.

dcase-asd run --recipe examples/loss_and_pooling.yaml --plugin examples/loss_and_pooling.py --year 2025
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

import dcase_asd as asd


class CosFaceHead(nn.Module):
    """The cosine to the own class counts as smaller by a margin (Wang et al., 2018)."""

    def __init__(self, size: int, classes: int, margin: float, scale: float) -> None:
        super().__init__()
        self.centres = nn.Parameter(torch.randn(classes, size) / size**0.5)
        self.margin, self.scale = margin, scale

    def forward(self, embeddings: Tensor, classes: Tensor) -> Tensor:
        """From (batch, size) and the classes' weights, (batch, classes), to a scalar."""
        cosines = functional.normalize(embeddings) @ functional.normalize(self.centres).T
        return functional.cross_entropy(self.scale * (cosines - self.margin * classes), classes)


class CosFace(asd.Loss):
    kind: str = "cosface"
    margin: float = 0.2
    scale: float = 16.0

    def build(self, size: int, classes: int) -> nn.Module:
        return CosFaceHead(size, classes, self.margin, self.scale)


class MeanAndSpread(asd.Pooling):
    """It has no weights, so it also serves frozen features."""

    kind: str = "mean-and-spread"

    def pool(self, tokens: asd.Tokens) -> Tensor:
        values = tokens.flat  # (batch, tokens, size)
        return torch.cat([values.mean(dim=1), (values.var(dim=1, correction=0) + 1e-6).sqrt()], dim=1)
