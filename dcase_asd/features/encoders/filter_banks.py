"""The spectrograms that the encoders were trained on. They run on a whole batch, on its device and always in fp32."""

from typing import Literal

import torch
from torch import Tensor, nn

from dcase_asd.data.dataset import SAMPLE_RATE

KALDI_WINDOW, KALDI_HOP = 400, 160  # samples

_KALDI_FFT_SIZE = 512
_KALDI_LOWEST_HZ = 20
_PRE_EMPHASIS = 0.97
_DECIBEL_RANGE = 120


class KaldiFilterBank(nn.Module):
    """Kaldi's log-mel energies with its default options, except that there is no dither."""

    window: Tensor
    filters: Tensor

    def __init__(self, bands: int, window: Literal["povey", "hann"]) -> None:
        super().__init__()
        hann = torch.hann_window(KALDI_WINDOW, periodic=False)
        self.register_buffer("window", hann**0.85 if window == "povey" else hann, persistent=False)
        # Kaldi's filters are triangles on the mel axis.
        corners = _mel_corners(_KALDI_LOWEST_HZ, SAMPLE_RATE / 2, bands)
        self.register_buffer("filters", _triangles(_mel(_bin_hertz(_KALDI_FFT_SIZE)), corners), persistent=False)

    def forward(self, samples: Tensor) -> Tensor:
        """From (batch, samples) to (batch, frames, bands)."""
        with torch.autocast(samples.device.type, enabled=False):
            frames = samples.unfold(1, KALDI_WINDOW, KALDI_HOP)
            frames = frames - frames.mean(dim=2, keepdim=True)
            frames = frames - _PRE_EMPHASIS * torch.cat([frames[:, :, :1], frames[:, :, :-1]], dim=2)
            power = torch.fft.rfft(frames * self.window, _KALDI_FFT_SIZE).abs().square()
            return (power @ self.filters).clamp(min=torch.finfo(torch.float32).eps).log()


class DecibelFilterBank(nn.Module):
    """Mel energies in decibels, from centred Hann windows, down to 120 dB below each clip's peak."""

    window: Tensor
    filters: Tensor

    def __init__(self, bands: int, fft_size: int, window: int, hop: int, hertz: tuple[float, float]) -> None:
        super().__init__()
        self.fft_size, self.hop = fft_size, hop
        self.register_buffer("window", torch.hann_window(window), persistent=False)
        # These filters are triangles on the frequency axis.
        corners = 700 * torch.expm1(_mel_corners(*hertz, bands) / 1127)
        self.register_buffer("filters", _triangles(_bin_hertz(fft_size), corners), persistent=False)

    def forward(self, samples: Tensor) -> Tensor:
        """From (batch, samples) to (batch, bands, frames)."""
        with torch.autocast(samples.device.type, enabled=False):
            spectra = torch.stft(samples, self.fft_size, self.hop, len(self.window), self.window, return_complex=True)
            decibels = 10 * (self.filters.T @ spectra.abs().square()).clamp(min=1e-10).log10()
            return decibels.maximum(decibels.amax(dim=(1, 2), keepdim=True) - _DECIBEL_RANGE)


def _mel(hertz: Tensor) -> Tensor:
    return 1127 * torch.log1p(hertz / 700)


def _mel_corners(lowest_hz: float, highest_hz: float, bands: int) -> Tensor:
    low, high = _mel(torch.tensor([lowest_hz, highest_hz], dtype=torch.float64)).tolist()
    return torch.linspace(low, high, bands + 2, dtype=torch.float64)


def _bin_hertz(fft_size: int) -> Tensor:
    return torch.fft.rfftfreq(fft_size, 1 / SAMPLE_RATE, dtype=torch.float64)


def _triangles(bins: Tensor, corners: Tensor) -> Tensor:
    """Shaped (bins, bands). Band k rises from corner k to corner k + 1, and falls to corner k + 2."""
    rising = (bins[:, None] - corners[:-2]) / (corners[1:-1] - corners[:-2])
    falling = (corners[2:] - bins[:, None]) / (corners[2:] - corners[1:-1])
    return rising.minimum(falling).clamp(min=0).float()
