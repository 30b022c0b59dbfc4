"""What every pre-trained encoder offers."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
import soxr
import torch
from torch import Tensor, nn
from torch.nn import functional

from dcase_asd.data.dataset import SAMPLE_RATE
from dcase_asd.support.errors import UserError

# Gets a layer's number and its output, shaped (batch, tokens, size), and returns what the next layer is to get.
Between = Callable[[int, Tensor], Tensor]


class Tokens(NamedTuple):
    grid: Tensor  # (batch, bands, time, size), from the lowest band up, without the tokens of padding
    class_token: Tensor | None = None  # (batch, size)

    @property
    def flat(self) -> Tensor:
        """Shaped (batch, bands * time, size)."""
        return self.grid.flatten(1, 2)


class Encoder(nn.Module):
    """Takes sound at the toolkit's sample rate, and gives its layers' tokens by frequency band and time."""

    name = "The encoder"
    depth: int  # the number of layers
    size: int  # of the last layer's tokens
    fixed: tuple[str, ...] = ()  # the names of parameters that are tables, and are never trained
    sample_rate = SAMPLE_RATE  # of what `encode` is given
    # The limits of one input, in samples at the toolkit's rate.
    shortest = 1
    longest = 30 * SAMPLE_RATE

    def forward(self, samples: Tensor, layer: int = -1, between: Between | None = None) -> Tokens:
        return self.layers(samples, [layer], between)[0]

    def layers(self, samples: Tensor, layers: Sequence[int], between: Between | None = None) -> list[Tokens]:
        """In one pass. A long clip goes through in equal pieces, and a very short one is padded with silence.

        :param samples: (batch, samples).
        :param layers: 1 is the first transformer layer's output, -1 the last's, and 0 the first's input.
        """
        if samples.ndim != 2:
            raise UserError(f"{self.name} takes sound shaped (batch, samples), and not {tuple(samples.shape)}.")
        numbers = [self._layer_number(layer) for layer in layers]
        samples = functional.pad(samples, (0, max(0, self.shortest - samples.shape[1])))
        pieces = samples.tensor_split(-(-samples.shape[1] // self.longest), dim=1)
        encoded = [self.encode(self._resampled(piece), numbers, between) for piece in pieces]
        return [_joined(of_layer) for of_layer in zip(*encoded, strict=True)]

    def encode(self, samples: Tensor, layers: Sequence[int], between: Between | None) -> list[Tokens]:
        """:param samples: (batch, samples) at `sample_rate`, within the limits of one input. :param layers: from 0."""
        raise NotImplementedError

    def train(self, mode: bool = True) -> Self:
        """It stays in evaluation mode. Its batch statistics are not saved, so they must not move."""
        return super().train(False)

    def _layer_number(self, layer: int) -> int:
        if not -self.depth - 1 <= layer <= self.depth:
            raise UserError(f"{self.name} has layers 1 to {self.depth}, but layer {layer} is asked for.")
        return layer % (self.depth + 1)

    def _resampled(self, samples: Tensor) -> Tensor:
        if self.sample_rate == SAMPLE_RATE:
            return samples
        clips = [soxr.resample(clip, SAMPLE_RATE, self.sample_rate) for clip in samples.numpy(force=True)]
        return torch.from_numpy(np.stack(clips)).to(samples.device)


def through_layers(
    tokens: Tensor, blocks: Iterable[Callable[[Tensor], Tensor]], wanted: Sequence[int], between: Between | None
) -> list[Tensor]:
    """The outputs of the wanted layers; later ones are not run. All are shaped (batch, tokens, size)."""
    outputs = {0: tokens}
    for number, block in zip(range(1, max(wanted) + 1), blocks, strict=False):
        tokens = between(number, block(tokens)) if between else block(tokens)
        if number in wanted:
            outputs[number] = tokens
    return [outputs[number] for number in wanted]


def _joined(pieces: Sequence[Tokens]) -> Tokens:
    if len(pieces) == 1:
        return pieces[0]
    class_tokens = [piece.class_token for piece in pieces if piece.class_token is not None]
    grid = torch.cat([piece.grid for piece in pieces], dim=2)
    return Tokens(grid, torch.stack(class_tokens).mean(dim=0) if class_tokens else None)
