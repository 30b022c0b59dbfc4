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
        self.attention = nn.MultiheadAttention(size, heads, dropout=0.1, batch_first=True)
        self.up, self.down = nn.Linear(2 * size, 6 * size), nn.Linear(3 * size, size)
        for weights in (*self.attention.out_proj.parameters(), *self.down.parameters()):
            nn.init.zeros_(weights)  # so it starts as the plain encoder

    def forward(self, tokens: Tensor) -> Tensor:
        """Both are (2 * batch, tokens, size), with the near microphone's first."""
        near, far = tokens.chunk(2)
        query, noise = functional.rms_norm(tokens, tokens.shape[2:]).chunk(2)
        near = near + self.attention(query, noise, noise, need_weights=False)[0]
        gate, value = self.up(torch.cat([functional.rms_norm(near, near.shape[2:]), noise], dim=2)).chunk(2, dim=2)
        return torch.cat([near + self.down(functional.silu(gate) * value), far])


def made_up_sound(like: Tensor) -> Tensor:
    """Coloured noise with four tones, up to 20 dB quieter than `like`; both are (batch, samples)."""
    batch, samples = like.shape
    spectra = torch.fft.rfft(torch.randn_like(like))
    colours = functional.interpolate(like.new_empty(batch, 1, 32).normal_(), spectra.shape[1], mode="linear").exp()
    noise = torch.fft.irfft(spectra * colours[:, 0], samples)
    height, pitch = like.new_empty(2, batch, 4, 1).uniform_()
    tones = height * (torch.pi * pitch * torch.arange(samples).to(like)).sin()
    sound = noise / noise.std(1, keepdim=True) + tones.sum(1)
    return sound * like.std(1, keepdim=True) / sound.std(1, keepdim=True) * 10 ** -torch.rand_like(like[:, :1])


class NoiseAware(asd.Network):
    def __init__(self, encoder: asd.Encoder, heads: int) -> None:
        super().__init__()
        self.encoder, self.blocks = encoder, nn.ModuleList(Block(encoder.size, heads) for _ in range(encoder.depth))

    def tokens(self, sound: Tensor) -> Tensor:
        """From (batch, samples, channels) to (batch, bands, time, size). One channel stands in for both."""
        both = torch.cat([sound[:, :, 0], sound[:, :, -1]])
        return self.encoder(both, between=lambda layer, tokens: self.blocks[layer - 1](tokens)).grid[: len(sound)]

    def embed(self, batch: asd.Batch) -> Tensor:
        return self.tokens(batch.windows).mean(dim=2)

    def loss(self, batch: asd.Batch) -> Tensor:
        """It learns to recover any sound from noise. Taught the machine's own, it would paint over the faults."""
        far = batch.windows[:, :, -1]
        clean, noise = made_up_sound(far), far * torch.rand_like(far[:, :1]) + made_up_sound(far)
        microphones = torch.stack([clean + noise, noise], dim=2)[:, :, : batch.windows.shape[2]]
        return functional.mse_loss(self.tokens(microphones), self.encoder(clean).grid)


class NoiseAwareSpec(asd.NetworkSpec):
    kind: str = "noise-aware"
    model: str = "BEATs_iter3.pt"
    heads: int = 8

    def build(self, shape: asd.Shape) -> asd.Network:
        return NoiseAware(asd.load_encoder(self.model), self.heads)
