"""A spectrum branch and several spectrogram branches (after Wilkinghoff, 2023, and Fujimura et al., 2025)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from dcase_asd.data.dataset import SAMPLE_RATE
from dcase_asd.networks.base import Batch, Network
from dcase_asd.networks.loss_kinds import SubClusterAdaCos
from dcase_asd.networks.losses import exchange_features, in_fp32
from dcase_asd.networks.specs import MultiBranchSpec, Shape

_SIZE = 128  # of each branch's embedding
_LOWEST_HZ = 200


def _linear(inputs: int, outputs: int) -> nn.Linear:
    return nn.Linear(inputs, outputs, bias=False)


class _SqueezeExcitation(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(
            _linear(channels, channels // 16), nn.ReLU(), _linear(channels // 16, channels), nn.Sigmoid()
        )

    def forward(self, maps: Tensor) -> Tensor:
        """:param maps: (batch, channels, height, width)."""
        return maps * self.gate(maps.mean(dim=(2, 3)))[:, :, None, None]


class SpectrumBranch(nn.Module):
    """The convolutions are one-dimensional; a height of 1 lets them use the channels-last kernels."""

    def __init__(self, samples: int) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        channels, positions = 1, samples // 2 + 1
        for kernel, stride in ((256, 64), (64, 32), (16, 4)):
            convolution = nn.Conv2d(channels, _SIZE, (1, kernel), (1, stride), bias=False)
            self.layers.extend(nn.Sequential(convolution, nn.ReLU(), _SqueezeExcitation(_SIZE)))
            channels, positions = _SIZE, (positions - kernel) // stride + 1
        self.layers.append(nn.Flatten())
        for inputs in (_SIZE * positions, *[_SIZE] * 4):
            self.layers.extend(nn.Sequential(_linear(inputs, _SIZE), nn.BatchNorm1d(_SIZE, affine=False), nn.ReLU()))
        self.layers.append(_linear(_SIZE, _SIZE))

    def forward(self, samples: Tensor) -> Tensor:
        return self.layers(_magnitude(torch.fft.rfft(samples))[:, None, None])


class _ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.normalise = nn.BatchNorm2d(inputs, affine=False)
        self.residual = nn.Sequential(
            nn.ReLU(),
            nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False),
            nn.BatchNorm2d(outputs, affine=False),
            nn.ReLU(inplace=True),
            nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False),
            _SqueezeExcitation(outputs),
        )
        self.skip = nn.Sequential()
        if stride == 2:
            self.skip = nn.Sequential(nn.MaxPool2d(3, 2, 1), nn.Conv2d(inputs, outputs, 1, bias=False))

    def forward(self, maps: Tensor) -> Tensor:
        normalised = self.normalise(maps)
        return self.skip(normalised) + self.residual(normalised)


class SpectrogramBranch(nn.Module):
    window: Tensor

    def __init__(self, fft_size: int) -> None:
        super().__init__()
        window = torch.hann_window(fft_size)
        self.register_buffer("window", window / window.norm(), persistent=False)
        self.first_bin = math.ceil(_LOWEST_HZ * fft_size / SAMPLE_RATE)
        bins = fft_size // 2 + 1 - self.first_bin
        self.per_bin = nn.BatchNorm1d(bins, affine=False)
        self.layers = nn.Sequential(
            nn.Conv2d(1, 16, 7, 2, bias=False), nn.BatchNorm2d(16, affine=False), nn.MaxPool2d(3, 2), nn.ReLU()
        )
        channels, rows = 16, ((bins - 7) // 2 + 1 - 3) // 2 + 1
        for outputs in (16, 16, 32, 32, 64, 64, 128, 128):
            self.layers.append(_ResidualBlock(channels, outputs))
            channels, rows = outputs, rows if channels == outputs else (rows + 1) // 2
        self.head = nn.Sequential(nn.BatchNorm1d(channels * rows, affine=False), _linear(channels * rows, _SIZE))

    def spectrogram(self, samples: Tensor) -> Tensor:
        """Linear magnitudes, shaped (batch, frames, bins)."""
        size = len(self.window)
        frames = functional.pad(samples, (size // 2, size // 2)).unfold(1, size, size // 2)
        return _magnitude(torch.fft.rfft(frames * self.window)[:, :, self.first_bin :])

    def forward(self, samples: Tensor) -> Tensor:
        magnitudes = self.spectrogram(samples)
        standardised = self.per_bin(magnitudes.flatten(0, 1)).view_as(magnitudes)
        maps = self.layers(standardised[:, None])  # (batch, 128, time, frequency)
        return self.head(maps.amax(dim=2).flatten(1))


def _magnitude(spectrum: Tensor) -> Tensor:
    # Several times faster on a CPU than abs(), whose care for overflow audio does not need.
    return torch.addcmul(spectrum.real.square(), spectrum.imag, spectrum.imag).sqrt_()


class MultiBranch(Network):
    """Several channels go through the same branches, and their embeddings are joined."""

    def __init__(self, spec: MultiBranchSpec, shape: Shape) -> None:
        super().__init__()
        self.branches = nn.ModuleList([SpectrumBranch(shape.frames), *map(SpectrogramBranch, spec.fft_sizes)])
        count = len(self.branches) * shape.size
        # FeatEx adds a head with trainable centres, and holds the ordinary ones fixed.
        trainable = spec.train_centres and not spec.featex
        loss = spec.loss.with_defaults(sub_clusters=spec.sub_clusters, train_centres=trainable)
        self.head = loss.build(_SIZE * count, shape.classes)
        exchange = SubClusterAdaCos(sub_clusters=spec.sub_clusters)
        self.exchange_head = exchange.build(_SIZE * count, (count + 1) * shape.classes) if spec.featex else None

    def embed(self, batch: Batch) -> Tensor:
        embeddings = torch.cat([branch(batch.waveforms) for branch in self.branches], dim=1)
        return embeddings.reshape(len(batch.windows), -1)

    def loss(self, batch: Batch) -> Tensor:
        embeddings = self.embed(batch)
        loss = in_fp32(self.head, embeddings, batch.classes)
        if self.exchange_head and self.training:
            exchanged = exchange_features(embeddings.split(_SIZE, 1), batch.classes)
            loss = loss + in_fp32(self.exchange_head, *exchanged)
        return loss
