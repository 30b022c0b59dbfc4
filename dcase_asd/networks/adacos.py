"""The sub-cluster AdaCos loss (Wilkinghoff, 2021) with a fixed scale, and feature exchange (Wilkinghoff, 2024)."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional


class SubClusterAdaCos(nn.Module):
    def __init__(self, size: int, classes: int, sub_clusters: int, *, trainable: bool) -> None:
        super().__init__()
        self.centres = nn.Parameter(nn.init.xavier_uniform_(torch.empty(classes * sub_clusters, size)), trainable)
        self.scale = math.sqrt(2) * math.log(classes * sub_clusters - 1)  # adapting it is known to diverge

    def forward(self, embeddings: Tensor, classes: Tensor) -> Tensor:
        """:param embeddings: (batch, size). :param classes: (batch, classes) weights."""
        with torch.autocast(embeddings.device.type, enabled=False):
            cosines = functional.normalize(embeddings.float()) @ functional.normalize(self.centres).T
            logits = (self.scale * cosines).unflatten(1, (classes.shape[1], -1)).logsumexp(dim=2)
            return functional.cross_entropy(logits, classes)


def exchange_features(branches: Sequence[Tensor], classes: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """Half the items keep their first branch and take each other branch from another item.

    Returns embeddings (batch, branches * size), and labels (batch, (branches + 1) * classes): an untouched item's in
    block 0, and otherwise in block k that of the item which gave branch k.
    """
    draws = torch.rand(len(branches), len(classes), generator=generator, device=classes.device)
    exchanged = (draws[0] < 0.5)[:, None]
    donors = [torch.arange(len(classes), device=classes.device), *draws[1:].argsort(dim=1)]
    embeddings = [torch.where(exchanged, branch[donor], branch) for branch, donor in zip(branches, donors, strict=True)]
    labels = [classes * ~exchanged, *(classes[donor] * exchanged / len(branches) for donor in donors)]
    return torch.cat(embeddings, dim=1), torch.cat(labels, dim=1)
