"""What every pre-trained encoder offers."""

from typing import NamedTuple

import numpy as np
import soxr
import torch
from torch import Tensor, nn
from torch.nn import functional

from dcase_asd.data.dataset import SAMPLE_RATE
from dcase_asd.support.errors import UserError


class Tokens(NamedTuple):
    grid: Tensor  # (batch, bands, time, size), from the lowest band up, without the tokens of padding
    class_token: Tensor | None = None  # (batch, size)


class Encoder(nn.Module):
    """Takes sound at the toolkit's sample rate, and gives one layer's tokens by frequency band and time."""

    name = "The encoder"
    sample_rate = SAMPLE_RATE  # of what `encode` is given
    # The limits of one input, in samples at the toolkit's rate.
    shortest = 1
    longest = 30 * SAMPLE_RATE

    def forward(self, samples: Tensor, layer: int = -1) -> Tokens:
        """A long clip goes through in equal pieces, and a very short one is padded with silence.

        :param samples: (batch, samples).
        :param layer: 1 is the first transformer layer's output, -1 the last's, and 0 the first's input.
        """
        samples = functional.pad(samples, (0, max(0, self.shortest - samples.shape[1])))
        pieces = samples.tensor_split(-(-samples.shape[1] // self.longest), dim=1)
        encoded = [self.encode(self._resampled(piece), layer) for piece in pieces]
        if len(encoded) == 1:
            return encoded[0]
        class_tokens = [piece.class_token for piece in encoded if piece.class_token is not None]
        grid = torch.cat([piece.grid for piece in encoded], dim=2)
        return Tokens(grid, torch.stack(class_tokens).mean(dim=0) if class_tokens else None)

    def encode(self, samples: Tensor, layer: int) -> Tokens:
        """:param samples: (batch, samples) at `sample_rate`, within the limits of one input."""
        raise NotImplementedError

    def layer_number(self, layer: int, layers: int) -> int:
        """`layer` as a number from 0 to `layers`."""
        if not -layers - 1 <= layer <= layers:
            raise UserError(f"{self.name} has layers 1 to {layers}, but the setting 'layer' is {layer}.")
        return layer % (layers + 1)

    def _resampled(self, samples: Tensor) -> Tensor:
        if self.sample_rate == SAMPLE_RATE:
            return samples
        clips = [soxr.resample(clip, SAMPLE_RATE, self.sample_rate) for clip in samples.numpy(force=True)]
        return torch.from_numpy(np.stack(clips)).to(samples.device)
