"""What the training loop asks of a network."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from dcase_asd.features.encoders.base import Encoder
from dcase_asd.networks.specs import NetworkSpec, Shape


class Batch(NamedTuple):
    windows: Tensor  # (batch, frames, size)
    classes: Tensor  # (batch, classes): weights in training; in scoring, 1 for each class that the clip may be of
    is_target: Tensor  # (batch,); false in scoring
    places: Tensor  # (batch, 2): each window's clip number and first frame

    @property
    def waveforms(self) -> Tensor:
        """For waveform features: shaped (batch * channels, samples), with each window's channels in turn."""
        return self.windows.transpose(1, 2).flatten(0, 1)


Batches = Callable[[], Iterator[Batch]]  # one shuffled pass over the training windows, without mixup


class CollapseError(Exception):
    """Training ended in a network whose output no longer depends on its input."""


class Network(nn.Module):
    """Any PyTorch module. Its random numbers are seeded, and saved with each checkpoint."""

    generator: torch.Generator | None  # PyTorch's default one for the device
    _value_sink: Callable[[str, Tensor | float], None] | None = None  # only while it is trained

    def loss(self, batch: Batch) -> Tensor:
        """A scalar."""
        return self.score(batch).mean()

    def score(self, batch: Batch) -> Tensor:
        """Shaped (batch,); larger is more anomalous."""
        raise NotImplementedError

    def embed(self, batch: Batch) -> Tensor:
        """Shaped (batch, size) or (batch, bands, size)."""
        raise NotImplementedError

    def log_value(self, name: str, value: Tensor | float) -> None:
        """The training log gets its mean over the epoch."""
        if self._value_sink:
            self._value_sink(name, value)

    # These three run in evaluation mode, in fp32 and without gradients.

    def begin(self, batches: Batches) -> None:
        """Before the first epoch."""

    def after_epoch(self, epoch: int, batches: Batches) -> None:
        """Before each validation; epochs count from 1."""

    def finish(self, batches: Batches) -> None:
        """After the last epoch, and after the best one was restored."""

    def trained_state(self) -> dict[str, Tensor]:
        """What is saved: all but an encoder's frozen weights, which `build` loads again."""
        encoders = tuple(
            f"{name}." for name, one in self.named_modules(remove_duplicate=False) if isinstance(one, Encoder)
        )
        trained = {name for name, one in self.named_parameters(remove_duplicate=False) if one.requires_grad}
        return {
            name: one for name, one in self.state_dict().items() if name in trained or not name.startswith(encoders)
        }

    def load_trained(self, state: Mapping[str, Tensor]) -> None:
        if state.keys() != self.trained_state().keys():
            raise RuntimeError("the saved weights have other names than the network's")
        self.load_state_dict(state, strict=False)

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


def initialise_like_keras(network: nn.Module) -> None:
    """Glorot-uniform weights and zero biases."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.xavier_uniform_(layer.weight)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


def build_network(spec: NetworkSpec, shape: Shape, seed: int, device: torch.device) -> Network:
    with torch.random.fork_rng(devices=[]):  # layers draw their first weights from the caller's generator
        torch.default_generator.manual_seed(seed)
        network = spec.build(shape).to(device)
    network.generator = default_generator(device)
    for layer in network.modules():
        if spec.channels_last and isinstance(layer, nn.Conv2d):
            layer.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network.eval()


def default_generator(device: torch.device) -> torch.Generator | None:
    """None on MPS, whose default generator is not public. As an argument, None means the default one too."""
    if device.type == "cuda":
        return torch.cuda.default_generators[torch.cuda.current_device()]
    return torch.default_generator if device.type == "cpu" else None
