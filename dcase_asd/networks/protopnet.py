"""ProtoPNet as a one-class detector (Kaltampanidis, Thoidis, Vrysis and Dimoulas, DCASE 2020 technical report).

With one fixed prototype as large as the feature map, and no biases, it is deep SVDD (Ruff et al., 2018).
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

from dcase_asd.networks.base import Batch, Batches, CollapseError, Network, initialise_like_keras
from dcase_asd.networks.specs import ProtoPNetSpec, Shape

_CHANNELS = (1, 8, 8, 16, 16)
_ROUNDING = 4 * torch.finfo(torch.float32).eps


def patches(maps: Tensor, height: int, length: int) -> Tensor:
    """From (batch, depth, frequency, time) to a view of (batch, rows, columns, depth, height, length)."""
    return maps.unfold(2, height, 1).unfold(3, length, 1).permute(0, 2, 3, 1, 4, 5)


def l2_convolution(maps: Tensor, prototypes: Tensor) -> Tensor:
    """The squared distance of each prototype to each patch, shaped (batch, prototypes, rows, columns).

    It subtracts first. Expanding the square would cancel away the tiny distances that training leads to.
    """
    differences = patches(maps, *prototypes.shape[2:])[:, None] - prototypes[:, None, None]
    return differences.square().sum(dim=(4, 5, 6))


class ProtoPNet(Network):
    origins: Tensor  # (prototypes, 4): the clip, first frame, row and column of each one's patch; -1 before projection

    def __init__(self, spec: ProtoPNetSpec, shape: Shape) -> None:
        super().__init__()
        self.spec = spec
        self.layers = nn.Sequential()
        for inputs, outputs in pairwise(_CHANNELS):
            convolution = nn.Conv2d(inputs, outputs, 5, padding=2, bias=spec.biases)
            # The report has ReLU before the pooling. They commute, and afterwards there is less to rectify.
            self.layers.extend(nn.Sequential(convolution, nn.MaxPool2d(spec.pool), nn.ReLU()))
        initialise_like_keras(self)
        size = spec.prototype_shape or (shape.size // spec.pool**4, shape.frames // spec.pool**4)
        self.prototypes = nn.Parameter(torch.rand(spec.prototypes, _CHANNELS[-1], *size), spec.learn_prototypes)
        self.register_buffer("origins", torch.full((spec.prototypes, 4), -1))

    def feature_maps(self, batch: Batch) -> Tensor:
        """Shaped (batch, 16, frequency, time)."""
        return self.layers(batch.windows.transpose(1, 2)[:, None]).float()

    def distances(self, batch: Batch) -> Tensor:
        return l2_convolution(self.feature_maps(batch), self.prototypes)

    def score(self, batch: Batch) -> Tensor:
        return self.distances(batch).amin(dim=(1, 2, 3))

    def embed(self, batch: Batch) -> Tensor:
        return self.feature_maps(batch).mean(dim=3).transpose(1, 2)

    def begin(self, batches: Batches) -> None:
        if not self.spec.learn_prototypes:
            means = [self._patches(batch).mean(dim=(1, 2)) for batch in batches()]
            self.prototypes.copy_(torch.cat(means).mean(dim=0))

    def after_epoch(self, epoch: int, batches: Batches) -> None:
        if self.spec.project_every and epoch % self.spec.project_every == 0:
            self.project(batches)

    def finish(self, batches: Batches) -> None:
        if self.spec.project_every:
            self.project(batches)
        distances = torch.cat([self.score(batch) for batch in batches()]).sqrt()
        # After projection each prototype's own clip is at distance 0, whatever the network does.
        others = distances.sort().values[len(self.prototypes) * bool(self.spec.project_every) :]
        resolution = _ROUNDING * self.prototypes.flatten(1).norm(dim=1).max()
        if len(others) > 1 and others.quantile(0.75) - others[0] <= resolution:
            raise CollapseError("the network collapsed: it gives the same distance whatever it hears")

    def project(self, batches: Batches) -> None:
        """Replace each prototype by the nearest patch of any training window."""
        least = torch.full_like(self.prototypes[:, 0, 0, 0], torch.inf)
        nearest = self.prototypes.clone()
        for batch in batches():
            maps = self.feature_maps(batch)
            distances = l2_convolution(maps, self.prototypes).transpose(0, 1)  # (prototypes, batch, rows, columns)
            found, position = distances.flatten(1).min(dim=1)
            rows, columns = distances.shape[2:]
            window, row, column = position // (rows * columns), position // columns % rows, position % columns
            closer = found < least
            least = torch.where(closer, found, least)
            candidates = patches(maps, *self.prototypes.shape[2:])[window, row, column]
            nearest = torch.where(closer[:, None, None, None], candidates, nearest)
            origins = torch.column_stack([batch.places[window], row, column])
            self.origins.copy_(torch.where(closer[:, None], origins, self.origins))
        self.prototypes.copy_(nearest)

    def _patches(self, batch: Batch) -> Tensor:
        return patches(self.feature_maps(batch), *self.prototypes.shape[2:])
