"""What the training loop asks of a network."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional


class Batch(NamedTuple):
    windows: Tensor  # (batch, frames, size)
    classes: Tensor  # (batch, classes): weights in training; in scoring, 1 for each class that the clip may be of
    is_target: Tensor  # (batch,); false in scoring
    places: Tensor  # (batch, 2): each window's clip number and first frame


Batches = Callable[[], Iterator[Batch]]  # one shuffled pass over the training windows, without mixup


class CollapseError(Exception):
    """Training ended in a network whose output no longer depends on its input."""


class Network(nn.Module):
    """`loss` is replayed as a CUDA graph, so it must keep its shapes fixed and read no value back to Python."""

    generator: torch.Generator  # for any randomness in `loss`; the global one is shared with models in other threads

    def loss(self, batch: Batch) -> Tensor:
        """A scalar."""
        return self.score(batch).mean()

    def score(self, batch: Batch) -> Tensor:
        """Shaped (batch,); larger is more anomalous."""
        raise NotImplementedError

    def embed(self, batch: Batch) -> Tensor:
        """Shaped (batch, size) or (batch, bands, size)."""
        raise NotImplementedError

    # These three run in evaluation mode, in fp32 and without gradients.

    def begin(self, batches: Batches) -> None:
        """Before the first epoch."""

    def after_epoch(self, epoch: int, batches: Batches) -> None:
        """Before each validation; epochs count from 1."""

    def finish(self, batches: Batches) -> None:
        """After the last epoch, and after the best one was restored."""

    def value_count(self) -> int:
        """Trainable values and the running statistics of batch normalisation, as Keras and meta.yaml count them."""
        statistics = [buffer for name, buffer in self.named_buffers() if name.endswith(("running_mean", "running_var"))]
        return sum(tensor.numel() for tensor in (*self.parameters(), *statistics))


class Classifier(Network):
    head: nn.Linear

    def forward(self, batch: Batch) -> Tensor:
        """Logits, shaped (batch, classes)."""
        return self.head(self.embed(batch)).float()

    def loss(self, batch: Batch) -> Tensor:
        return functional.cross_entropy(self(batch), batch.classes)

    def log_odds(self, batch: Batch) -> Tensor:
        logits, own = self(batch), batch.classes > 0
        return logits.masked_fill(own, -torch.inf).logsumexp(1) - logits.masked_fill(~own, -torch.inf).logsumexp(1)

    def score(self, batch: Batch) -> Tensor:
        # The cross-entropy, by a route on which confident clips do not all round to 0.
        return functional.softplus(self.log_odds(batch).cpu().double(), threshold=40)


class SeededDropout(nn.Module):
    """Dropout from a model's own generator. It cuts each random number into four, which is the costly part on a CPU."""

    def __init__(self, rate: float, generator: torch.Generator) -> None:
        super().__init__()
        self.rate, self.generator = rate, generator

    def forward(self, values: Tensor) -> Tensor:
        if not self.training or self.rate == 0:
            return values
        words = torch.empty(-(-values.numel() // 4), dtype=torch.int64, device=values.device)
        draws = words.random_(-(2**63), None, generator=self.generator).view(torch.int16)
        draws = draws.as_strided(values.shape, torch.empty_like(values, device="meta").stride())
        keep = draws >= round(self.rate * 2**16) - 2**15
        return values * keep.to(values.dtype).mul_(1 / (1 - self.rate))


def initialise_like_keras(network: nn.Module) -> None:
    """Glorot-uniform weights and zero biases."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.xavier_uniform_(layer.weight)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
