"""MobileNetV2 (Sandler et al., 2018), the official classifier baseline of 2021 and 2022."""

from torch import Tensor, nn

from dcase_asd.networks.base import Batch, Classifier, initialise_like_keras

# Expansion, channels at width 1, repeats, stride of the first.
_STAGES = ((1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1))


def _channels(wanted: float) -> int:
    """The nearest multiple of 8 that is at most a tenth smaller."""
    nearest = max(8, int(wanted + 4) // 8 * 8)
    return nearest + 8 * (nearest < 0.9 * wanted)


def _convolution(inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> list[nn.Module]:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return [layer, nn.BatchNorm2d(outputs, eps=1e-3)]


class _InvertedResidual(nn.Module):
    def __init__(self, inputs: int, outputs: int, expansion: int, stride: int) -> None:
        super().__init__()
        wide = inputs * expansion
        self.layers = nn.Sequential(
            *([*_convolution(inputs, wide), nn.ReLU6()] if expansion > 1 else []),
            *_convolution(wide, wide, 3, stride, groups=wide),
            nn.ReLU6(),
            *_convolution(wide, outputs),
        )
        self.skips = stride == 1 and inputs == outputs

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.layers(maps) if self.skips else self.layers(maps)


class MobileNetV2(Classifier):
    def __init__(self, classes: int, width: float) -> None:
        super().__init__()
        channels, last = _channels(32 * width), _channels(1280 * max(width, 1))
        self.layers = nn.Sequential(*_convolution(3, channels, 3, 2), nn.ReLU6())
        for expansion, outputs, repeats, stride in _STAGES:
            for repeat in range(repeats):
                inputs, channels = channels, _channels(outputs * width)
                self.layers.append(_InvertedResidual(inputs, channels, expansion, 1 if repeat else stride))
        self.layers.extend(nn.Sequential(*_convolution(channels, last), nn.ReLU6()))
        self.head = nn.Linear(last, classes)
        initialise_like_keras(self)

    def embed(self, batch: Batch) -> Tensor:
        images = batch.windows[:, None].expand(-1, 3, -1, -1)  # (batch, 3, frames, bands)
        return self.layers(images).mean(dim=(2, 3))
