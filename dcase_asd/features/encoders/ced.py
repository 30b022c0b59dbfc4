"""CED (Dinkel et al., 2024), with the settings and weight names of its Hugging Face port."""

from collections.abc import Sequence
from typing import Literal

import torch
from pydantic import BaseModel, Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from dcase_asd.features.encoders.base import Between, Encoder, Tokens, through_layers
from dcase_asd.features.encoders.blocks import Block
from dcase_asd.features.encoders.filter_banks import DecibelFilterBank

_PATCH = 16
_NORM_EPS = 1e-6


class CedConfig(BaseModel):
    embed_dim: PositiveInt = 768
    depth: PositiveInt = 12
    num_heads: PositiveInt = 12
    mlp_ratio: PositiveFloat = 4.0
    qkv_bias: bool = True
    target_length: int = Field(1012, ge=2 * _PATCH)  # frames
    n_mels: PositiveInt = 64
    n_fft: PositiveInt = 512
    win_size: PositiveInt = 512
    hop_size: PositiveInt = 160
    f_min: float = 0
    f_max: float | None = None
    # No other values are implemented.
    patch_size: Literal[16] = 16
    patch_stride: Literal[16] = 16
    center: Literal[True] = True
    pooling: Literal["mean", "logit", "dm"] = "mean"


class Ced(Encoder):
    def __init__(self, config: CedConfig) -> None:
        super().__init__()
        size, hertz = config.embed_dim, (config.f_min, config.f_max or self.sample_rate / 2)
        self.depth, self.size = config.depth, size
        self.shortest = (_PATCH - 1) * config.hop_size
        self.longest = config.target_length * config.hop_size - 1
        self.filter_bank = DecibelFilterBank(config.n_mels, config.n_fft, config.win_size, config.hop_size, hertz)
        self.init_bn = nn.BatchNorm1d(config.n_mels)
        self.patch_embed = nn.ModuleDict({"proj": nn.Conv2d(1, size, _PATCH, _PATCH)})
        self.time_pos_embed = nn.Parameter(torch.zeros(1, size, 1, config.target_length // _PATCH))
        self.freq_pos_embed = nn.Parameter(torch.zeros(1, size, config.n_mels // _PATCH, 1))
        self.blocks = nn.ModuleList(
            Block(
                size, config.num_heads, config.mlp_ratio, qkv_bias=config.qkv_bias, norm_first=True, norm_eps=_NORM_EPS
            )
            for _ in range(config.depth)
        )
        self.norm = nn.LayerNorm(size, _NORM_EPS)

    def encode(self, samples: Tensor, layers: Sequence[int], between: Between | None) -> list[Tokens]:
        decibels = self.init_bn(self.filter_bank(samples))
        patches = self.patch_embed["proj"](decibels[:, None])  # (batch, size, bands, time)
        patches = patches + self.time_pos_embed[..., : patches.shape[3]] + self.freq_pos_embed
        outputs = through_layers(patches.flatten(2).transpose(1, 2), self.blocks, layers, between)
        outputs = [self.norm(one) if layer == self.depth else one for layer, one in zip(layers, outputs, strict=True)]
        return [Tokens(output.unflatten(1, patches.shape[2:])) for output in outputs]
