"""A small network on whitened pooled features, which learns what tells the classes apart."""

import torch
from torch import Tensor, nn

from dcase_asd.networks.base import Batch, Batches, Network
from dcase_asd.networks.specs import LearnedEmbeddingSpec, Shape
from dcase_asd.support.errors import UserError

_MOST_COMPONENTS = 512
_CLIPS_PER_COMPONENT = 20  # with more components, the network would learn their noise by heart
_MOST_VALUES = 2**25  # of the clips from which the whitening is estimated
_EIGENVALUE_FLOOR = 0.1  # directions in which the clips hardly vary hold mostly noise, and are not blown up
_LEAST_REACH, _MOST_REACH = 1 / 30, 7 / 30  # half the length of a swapped run, as a share of all values
# The least and the most of a bump's height, in spreads of a value, and of its radii, as shares of the rows and columns.
_HEIGHT, _ROW_RADIUS, _COLUMN_RADIUS = (0.4, 1.7), (0.025, 0.2), (0.125, 1.125)


class LearnedEmbedding(Network):
    mean: Tensor  # (values,)
    whitening: Tensor  # (values, components)
    used: Tensor  # how many of the components are not always zero
    spread: Tensor  # of a typical value

    def __init__(self, spec: LearnedEmbeddingSpec, shape: Shape) -> None:
        super().__init__()
        first, stop = spec.rows or (0, shape.frames)
        if not first < stop <= shape.frames:
            raise UserError(f"network.rows is [{first}, {stop}], but the features have {shape.frames} row(s).")
        self.rows = slice(first, stop)
        values = (stop - first) * shape.size
        sizes = [min(values, _MOST_COMPONENTS), *spec.hidden]
        self.register_buffer("mean", torch.zeros(values))
        self.register_buffer("whitening", torch.zeros(values, sizes[0]))
        self.register_buffer("used", torch.ones(()))
        if spec.bump_share:
            self.register_buffer("spread", torch.ones(()))
        self.swap_share, self.bump_share = spec.swap_share, spec.bump_share
        self.layers = nn.Sequential()
        for inputs, outputs in zip(sizes, spec.hidden, strict=False):
            self.layers.extend([nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU()])
        self.layers.append(nn.Linear(sizes[-1], spec.size, bias=False))
        loss = spec.loss.with_defaults(sub_clusters=spec.sub_clusters, scale=spec.scale)
        self.head = loss.build(spec.size, 2 * shape.classes)

    def begin(self, batches: Batches) -> None:
        sample, count = [], 0
        for batch in batches():
            sample.append(self._values(batch).cpu())
            if (count := count + sample[-1].numel()) > _MOST_VALUES:
                break
        values = torch.cat(sample)
        self.mean.copy_(values.mean(dim=0))
        self.whitening.copy_(_whitening(values - values.mean(dim=0), self.whitening.shape[1]))
        self.used.copy_(self.whitening.any(dim=0).sum())
        if self.bump_share:
            self.spread.copy_(values.std(dim=0).mean())

    def embed(self, batch: Batch) -> Tensor:
        return self.layers(self._whitened(self._values(batch)))

    def loss(self, batch: Batch) -> Tensor:
        """Some clips get a made-up fault, and must be told from intact ones."""
        values = self._values(batch)
        chosen, centre, reach = torch.rand(3, len(values), 1, device=values.device)
        faulty = chosen < (self.swap_share + self.bump_share) * self.training
        swapped = chosen < self.swap_share * self.training
        if self.bump_share:
            values = values + (faulty & ~swapped) * self.spread * _bumps(batch.windows[:, self.rows]).flatten(1)
        values = self._whitened(values)
        if self.swap_share:
            places = torch.arange(values.shape[1], device=values.device) / self.used
            in_run = swapped & ((places - centre).abs() < _LEAST_REACH + reach * (_MOST_REACH - _LEAST_REACH))
            values = torch.where(in_run, values.roll(2, 0), values)
        return self.head(self.layers(values), torch.cat([batch.classes * ~faulty, batch.classes * faulty], dim=1))

    def _whitened(self, values: Tensor) -> Tensor:
        return (values - self.mean) @ self.whitening

    def _values(self, batch: Batch) -> Tensor:
        return batch.windows[:, self.rows].flatten(1)


def _bumps(like: Tensor) -> Tensor:
    """A bell of random height, place and size for each clip; both are shaped (clips, rows, columns)."""

    def between(low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand(len(like), 1, device=like.device)

    def bell(size: int, radius: tuple[float, float]) -> Tensor:
        offsets = torch.arange(size, device=like.device) - between(0, size - 1)
        return (-0.5 * (offsets / (size * between(*radius))).square()).exp()

    rows = between(*_HEIGHT) * bell(like.shape[1], _ROW_RADIUS)
    return rows[:, :, None] * bell(like.shape[2], _COLUMN_RADIUS)[:, None]


def _whitening(centred: Tensor, components: int) -> Tensor:
    """Standardises each value, then whitens the main components. From (clips, values) to (values, components)."""
    spread = centred.square().mean(dim=0).sqrt()
    varies = spread > 1e-6 * spread.max()
    standard = centred[:, varies] / spread[varies]
    if standard.shape[1] > components:  # the covariance of a large embedding would take minutes to decompose
        _, singular, axes = torch.svd_lowrank(
            standard, min(components, len(standard) // _CLIPS_PER_COMPONENT + 1), niter=1
        )
        matrix = axes / (singular.square() / len(standard) + _EIGENVALUE_FLOOR).sqrt()
    else:  # turned back to the values' own axes, so that neighbours stay neighbours
        variances, axes = torch.linalg.eigh(standard.T @ standard / len(standard))
        matrix = axes / (variances + _EIGENVALUE_FLOOR).sqrt() @ axes.T
    whitening = torch.zeros(len(spread), components)
    whitening[varies, : matrix.shape[1]] = matrix / spread[varies, None]
    return whitening
