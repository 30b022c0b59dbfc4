"""EAT (Chen et al., 2024), with the settings and weight names of its Hugging Face port."""

from collections.abc import Sequence
from typing import Literal

import torch
from pydantic import BaseModel, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from dcase_asd.features.encoders.base import Between, Encoder, Tokens, through_layers
from dcase_asd.features.encoders.blocks import Block
from dcase_asd.features.encoders.filter_banks import KALDI_HOP, KALDI_WINDOW, KaldiFilterBank

_MEAN, _DEVIATION = -4.268, 4.569  # of AudioSet's filter bank energies
_PATCH = 16
_FRAME_MULTIPLE = 32  # pads 10 s to the 1024 frames of pre-training


class EatConfig(BaseModel):
    embed_dim: PositiveInt = 768
    depth: PositiveInt = 12
    num_heads: PositiveInt = 12
    mlp_ratio: PositiveFloat = 4.0
    qkv_bias: bool = True
    norm_eps: PositiveFloat = 1e-6
    mel_bins: PositiveInt = 128
    max_length: PositiveInt = 768  # patches in time that have a position
    # No other values are implemented.
    patch_size: Literal[16] = 16
    stride: Literal[16] = 16
    layer_norm_first: Literal[False] = False


class Eat(Encoder):
    shortest = KALDI_WINDOW
    fixed = ("fixed_positional_encoder.positions",)

    def __init__(self, config: EatConfig) -> None:
        super().__init__()
        size, self.bands = config.embed_dim, config.mel_bins // _PATCH
        self.depth, self.size = config.depth, size
        self.longest = min(self.longest, config.max_length * _PATCH // _FRAME_MULTIPLE * _FRAME_MULTIPLE * KALDI_HOP)
        self.filter_bank = KaldiFilterBank(config.mel_bins, "hann")
        self.local_encoder = nn.ModuleDict({"proj": nn.Conv2d(1, size, _PATCH, _PATCH)})
        self.fixed_positional_encoder = nn.ParameterDict(
            {"positions": torch.zeros(1, config.max_length * self.bands, size)}
        )
        self.extra_tokens = nn.Parameter(torch.zeros(1, 1, size))
        self.pre_norm = nn.LayerNorm(size, config.norm_eps)
        self.blocks = nn.ModuleList(
            Block(
                size,
                config.num_heads,
                config.mlp_ratio,
                qkv_bias=config.qkv_bias,
                norm_first=False,
                norm_eps=config.norm_eps,
            )
            for _ in range(config.depth)
        )

    def encode(self, samples: Tensor, layers: Sequence[int], between: Between | None) -> list[Tokens]:
        energies = self.filter_bank(samples - samples.mean(dim=1, keepdim=True))
        frames = energies.shape[1]
        energies = (functional.pad(energies, (0, 0, 0, -frames % _FRAME_MULTIPLE)) - _MEAN) / (2 * _DEVIATION)
        tokens = self.local_encoder["proj"](energies[:, None]).flatten(2).transpose(1, 2)  # (batch, time * bands, size)
        tokens = tokens + self.fixed_positional_encoder["positions"][:, : tokens.shape[1]]
        tokens = self.pre_norm(torch.cat([self.extra_tokens.expand(len(tokens), -1, -1), tokens], dim=1))
        heard = max(1, frames // _PATCH)
        return [
            Tokens(output[:, 1:].unflatten(1, (-1, self.bands)).transpose(1, 2)[:, :, :heard], output[:, 0])
            for output in through_layers(tokens, self.blocks, layers, between)
        ]
