"""The modules that poolings build."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from dcase_asd.features.encoders.base import Tokens

_SMALLEST_VARIANCE = 1e-4


class WithoutWeights(nn.Module):
    def __init__(self, pool: Callable[[Tokens], Tensor]) -> None:
        super().__init__()
        self.pool = pool

    def forward(self, tokens: Tokens) -> Tensor:
        return self.pool(tokens)


def in_each_band(pooling: Callable[[Tokens], Tensor], tokens: Tokens) -> Tensor:
    """Over time only; shaped (batch, bands, size)."""
    batch, bands = tokens.grid.shape[:2]
    class_token = None if tokens.class_token is None else tokens.class_token.repeat_interleave(bands, dim=0)
    return pooling(Tokens(tokens.grid.flatten(0, 1)[:, None], class_token)).reshape(batch, bands, -1)


class AttentiveStatistics(nn.Module):
    """A weighted mean and deviation, with learnt weights for each token and channel (Desplanques et al., 2020)."""

    def __init__(self, size: int) -> None:
        super().__init__()
        hidden = max(1, size // 16)
        self.attention = nn.Sequential(
            nn.Conv1d(3 * size, hidden, 1), nn.ReLU(), nn.BatchNorm1d(hidden), nn.Tanh(), nn.Conv1d(hidden, size, 1)
        )
        self.output = nn.Sequential(nn.BatchNorm1d(2 * size), nn.Linear(2 * size, size), nn.BatchNorm1d(size))

    def forward(self, tokens: Tokens) -> Tensor:
        """Shaped (batch, size)."""
        values = tokens.flat.transpose(1, 2).float()  # (batch, size, tokens)
        context = _mean_and_deviation(values, 1 / values.shape[2])[:, :, None].expand(-1, -1, values.shape[2])
        weights = self.attention(torch.cat([values, context], dim=1)).float().softmax(dim=2)
        return self.output(_mean_and_deviation(values, weights))


def _mean_and_deviation(values: Tensor, weights: Tensor | float) -> Tensor:
    """From (batch, size, tokens) to (batch, 2 * size)."""
    mean = (weights * values).sum(dim=2)
    variance = (weights * (values - mean[:, :, None]).square()).sum(dim=2)
    return torch.cat([mean, variance.clamp(min=_SMALLEST_VARIANCE).sqrt()], dim=1)
