"""BEATs (Chen et al., 2023), with the settings and weight names of its official checkpoints."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Literal

import torch
from pydantic import BaseModel, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from dcase_asd.features.encoders.base import Between, Encoder, Tokens, through_layers
from dcase_asd.features.encoders.filter_banks import KALDI_HOP, KALDI_WINDOW, KaldiFilterBank

_MEAN, _DEVIATION = 15.41663, 6.55582  # of AudioSet's filter bank energies, from 16-bit samples
_MEL_BANDS = 128


class BeatsConfig(BaseModel):
    input_patch_size: PositiveInt
    embed_dim: PositiveInt = 512
    conv_bias: bool = False
    encoder_layers: PositiveInt = 12
    encoder_embed_dim: PositiveInt = 768
    encoder_ffn_embed_dim: PositiveInt = 3072
    encoder_attention_heads: PositiveInt = 12
    deep_norm: bool = False
    conv_pos: PositiveInt = 128
    conv_pos_groups: PositiveInt = 16
    num_buckets: PositiveInt = 320
    max_distance: PositiveInt = 1280
    # No other values are implemented.
    relative_position_embedding: Literal[True]
    gru_rel_pos: Literal[True]
    activation_fn: Literal["gelu"] = "gelu"
    layer_norm_first: Literal[False] = False


class _GatedAttention(nn.Module):
    """Attention with a bias for each distance between two tokens, which each query scales by a gate of its own."""

    def __init__(self, size: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (nn.Linear(size, size) for _ in range(4))
        self.grep_linear = nn.Linear(size // heads, 8)
        self.grep_a = nn.Parameter(torch.ones(1, heads, 1, 1))

    def forward(self, tokens: Tensor, bias: Tensor) -> Tensor:
        """:param tokens: (batch, tokens, size). :param bias: (heads, tokens, tokens)."""
        query, key, value = (
            projection(tokens).unflatten(2, (self.heads, -1)).transpose(1, 2)
            for projection in (self.q_proj, self.k_proj, self.v_proj)
        )
        outer, inner = self.grep_linear(query).unflatten(3, (2, 4)).sum(dim=4).sigmoid().chunk(2, dim=3)
        gate = outer * (inner * self.grep_a - 1) + 2  # (batch, heads, tokens, 1)
        attended = functional.scaled_dot_product_attention(query, key, value, (gate * bias).to(query.dtype))
        return self.out_proj(attended.transpose(1, 2).flatten(2))


class _Layer(nn.Module):
    def __init__(self, config: BeatsConfig) -> None:
        super().__init__()
        size, hidden = config.encoder_embed_dim, config.encoder_ffn_embed_dim
        self.skip_gain = (2 * config.encoder_layers) ** 0.25 if config.deep_norm else 1.0
        self.self_attn = _GatedAttention(size, config.encoder_attention_heads)
        self.fc1, self.fc2 = nn.Linear(size, hidden), nn.Linear(hidden, size)
        self.self_attn_layer_norm, self.final_layer_norm = nn.LayerNorm(size), nn.LayerNorm(size)

    def forward(self, tokens: Tensor, bias: Tensor) -> Tensor:
        tokens = self.self_attn_layer_norm(self.skip_gain * tokens + self.self_attn(tokens, bias))
        return self.final_layer_norm(self.skip_gain * tokens + self.fc2(functional.gelu(self.fc1(tokens))))


class _Transformer(nn.Module):
    def __init__(self, config: BeatsConfig) -> None:
        super().__init__()
        size, self.max_distance = config.encoder_embed_dim, config.max_distance
        self.pos_conv = nn.Conv1d(
            size, size, config.conv_pos, padding=config.conv_pos // 2, groups=config.conv_pos_groups
        )
        self.layer_norm = nn.LayerNorm(size)
        self.distance_bias = nn.Embedding(config.num_buckets, config.encoder_attention_heads)
        self.layers = nn.ModuleList(_Layer(config) for _ in range(config.encoder_layers))

    def forward(self, tokens: Tensor, wanted: Sequence[int], between: Between | None) -> list[Tensor]:
        """:param tokens: (batch, tokens, size)."""
        count = tokens.shape[1]
        positions = functional.gelu(self.pos_conv(tokens.transpose(1, 2))[:, :, :count])
        tokens = self.layer_norm(tokens + positions.transpose(1, 2))
        bias = self.distance_bias(self._buckets(count).to(tokens.device)).permute(2, 0, 1).contiguous()
        return through_layers(tokens, (partial(layer, bias=bias) for layer in self.layers), wanted, between)

    def _buckets(self, count: int) -> Tensor:
        """Shaped (queries, keys). Each direction has a bucket for every short distance, then ever wider ones."""
        per_direction = self.distance_bias.num_embeddings // 2
        exact = per_direction // 2
        offsets = torch.arange(count) - torch.arange(count)[:, None]
        distances = offsets.abs()
        shares = torch.log(distances.clamp(min=exact) / exact) / math.log(self.max_distance / exact)
        wide = (exact + (shares * (per_direction - exact)).long()).clamp(max=per_direction - 1)
        return torch.where(distances < exact, distances, wide) + per_direction * (offsets > 0)


class Beats(Encoder):
    def __init__(self, config: BeatsConfig) -> None:
        super().__init__()
        patch, patch_size, size = config.input_patch_size, config.embed_dim, config.encoder_embed_dim
        self.depth, self.size = config.encoder_layers, size
        self.shortest = KALDI_WINDOW + (patch - 1) * KALDI_HOP
        self.filter_bank = KaldiFilterBank(_MEL_BANDS, "povey")
        self.patch_embedding = nn.Conv2d(1, patch_size, patch, patch, bias=config.conv_bias)
        self.layer_norm = nn.LayerNorm(patch_size)
        self.post_extract_proj = nn.Identity() if patch_size == size else nn.Linear(patch_size, size)
        self.encoder = _Transformer(config)

    def encode(self, samples: Tensor, layers: Sequence[int], between: Between | None) -> list[Tokens]:
        energies = (self.filter_bank(samples * 2**15) - _MEAN) / (2 * _DEVIATION)
        patches = self.patch_embedding(energies[:, None])  # (batch, size, time, bands)
        tokens = self.post_extract_proj(self.layer_norm(patches.flatten(2).transpose(1, 2)))
        outputs = self.encoder(tokens, layers, between)
        return [Tokens(output.unflatten(1, patches.shape[2:]).transpose(1, 2)) for output in outputs]


def converted_weights(official: dict[str, Tensor]) -> dict[str, Tensor]:
    """Fold the position convolution's weight norm, and keep one copy of the bias table that all layers share."""
    table, convolution = "self_attn.relative_attention_bias.weight", "encoder.pos_conv.0."
    weights = {
        name: tensor for name, tensor in official.items() if not name.endswith(table) and convolution not in name
    }
    length, direction = official[f"{convolution}weight_g"].float(), official[f"{convolution}weight_v"].float()
    return weights | {
        "encoder.pos_conv.weight": direction * (length / direction.norm(dim=(0, 1), keepdim=True)),
        "encoder.pos_conv.bias": official[f"{convolution}bias"],
        "encoder.distance_bias.weight": official[f"encoder.layers.0.{table}"],
    }
