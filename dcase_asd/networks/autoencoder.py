"""The official dense autoencoder."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from dcase_asd.networks.base import Batch, Batches, Network


class DenseAutoencoder(Network):
    source_covariance: Tensor  # (bands, bands), of the residual frames
    target_covariance: Tensor

    def __init__(self, frames: int, bands: int, hidden: tuple[int, ...], bottleneck: int) -> None:
        super().__init__()
        widths = (frames * bands, *hidden, bottleneck, *reversed(hidden))
        self.layers = nn.Sequential()
        for inputs, outputs in pairwise(widths):
            normalisation = nn.BatchNorm1d(outputs, eps=1e-3, momentum=0.01)
            self.layers.extend(nn.Sequential(nn.Linear(inputs, outputs), normalisation, nn.ReLU(inplace=True)))
        self.layers.append(nn.Linear(widths[-1], widths[0]))
        self.register_buffer("source_covariance", torch.eye(bands))
        self.register_buffer("target_covariance", torch.eye(bands))

    def residual(self, batch: Batch) -> Tensor:
        """Shaped (batch, frames, bands)."""
        return batch.windows - self.layers(batch.windows.flatten(1)).view_as(batch.windows)

    def loss(self, batch: Batch) -> Tensor:
        vectors = batch.windows.flatten(1)
        return functional.mse_loss(self.layers(vectors).float(), vectors)

    def score(self, batch: Batch) -> Tensor:
        return self.residual(batch).square().mean(dim=(1, 2))

    def embed(self, batch: Batch) -> Tensor:
        return self.residual(batch).mean(dim=1)

    def finish(self, batches: Batches) -> None:
        """As the official code does: frames are centred within each batch, and their sum is divided by the windows."""
        scatter = self.source_covariance.new_zeros(2, *self.source_covariance.shape)
        windows = [0, 0]
        for batch in batches():
            residual = self.residual(batch)
            for domain, chosen in enumerate((residual[~batch.is_target], residual[batch.is_target])):
                frames = chosen.flatten(0, 1)
                centred = frames - frames.mean(dim=0)
                scatter[domain] += centred.T @ centred
                windows[domain] += len(chosen)
        for domain, covariance in enumerate((self.source_covariance, self.target_covariance)):
            present = domain if windows[domain] > 1 else 1 - domain
            covariance.copy_(scatter[present] / max(windows[present] - 1, 1))
