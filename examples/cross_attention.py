"""Between a frozen encoder's layers, the near microphone's tokens attend to the far one's (after MERL, 2026).

dcase-asd run --recipe examples/cross_attention.yaml --plugin examples/cross_attention.py --year 2026
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

import dcase_asd as asd


class Block(nn.Module):
    def __init__(self, size: int, heads: int) -> None:
        super().__init__()
        self.near_norm, self.far_norm, self.mlp_norm = (nn.RMSNorm(size) for _ in range(3))
        self.attention = nn.MultiheadAttention(size, heads, dropout=0.1, batch_first=True)
        self.up, self.down = nn.Linear(size, 6 * size), nn.Linear(3 * size, size)
        for weights in (*self.attention.out_proj.parameters(), *self.down.parameters()):
            nn.init.zeros_(weights)  # so it starts as the plain encoder

    def forward(self, tokens: Tensor) -> Tensor:
        """Both are (2 * batch, tokens, size), with the near microphone's first."""
        near, far = tokens.chunk(2)
        noise = self.far_norm(far)
        near = near + self.attention(self.near_norm(near), noise, noise, need_weights=False)[0]
        gate, value = self.up(self.mlp_norm(near)).chunk(2, dim=2)
        return torch.cat([near + self.down(functional.silu(gate) * value), far])


class NoiseAware(asd.Network):
    def __init__(self, encoder: asd.Encoder, heads: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.blocks = nn.ModuleList(Block(encoder.size, heads) for _ in range(encoder.depth))

    def tokens(self, near: Tensor, far: Tensor) -> Tensor:
        """From (batch, samples) each to (batch, bands, time, size)."""
        both = self.encoder(torch.cat([near, far]), between=lambda layer, tokens: self.blocks[layer - 1](tokens))
        return both.grid[: len(near)]

    def embed(self, batch: asd.Batch) -> Tensor:
        return self.tokens(*batch.windows.unbind(dim=2)).mean(dim=2)

    def loss(self, batch: asd.Batch) -> Tensor:
        """Both microphones get another clip's noise, and the tokens should come out as they were without it."""
        sound, far = batch.windows.unbind(dim=2)
        noise = far.roll(1, dims=0) * 10 ** (torch.rand_like(far[:, :1]) - 0.5)  # within 10 dB
        return functional.mse_loss(self.tokens(sound + noise, noise), self.encoder(sound).grid)


class NoiseAwareSpec(asd.NetworkSpec):
    outputs = ("embed",)
    needs_waveform = True

    kind: str = "noise-aware"
    model: str = "BEATs_iter3.pt"
    heads: int = 8

    def build(self, shape: asd.Shape) -> asd.Network:
        return NoiseAware(asd.load_encoder(self.model), self.heads)
