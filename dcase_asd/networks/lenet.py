"""The classifier of Pham, Jalali, Dinica and Schindler (DCASE 2021 technical report)."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from dcase_asd.networks.base import Batch, Classifier

_CHANNELS = (1, 32, 64, 128, 256)


class QuickDropout(nn.Dropout):
    """Drawing random numbers is the costly part on a CPU, so it cuts each into four."""

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and values.is_cpu):
            return super().forward(values)
        words = torch.empty(-(-values.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        draws = words.view(torch.int16).as_strided(values.shape, torch.empty_like(values, device="meta").stride())
        keep = draws >= round(self.p * 2**16) - 2**15
        return values * keep.to(values.dtype).mul_(1 / (1 - self.p))


class LeNet(Classifier):
    def __init__(self, classes: int, dropout: float) -> None:
        super().__init__()
        self.blocks = nn.Sequential()
        for inputs, outputs in pairwise(_CHANNELS):
            self.blocks.append(
                nn.Sequential(
                    nn.Conv2d(inputs, outputs, 3, padding=1),
                    nn.ReLU(inplace=True),
                    nn.BatchNorm2d(outputs, eps=1e-3),
                    nn.MaxPool2d(2),
                    QuickDropout(dropout),
                )
            )
        self.head = nn.Linear(_CHANNELS[-1], classes)

    def embed(self, batch: Batch) -> Tensor:
        maps = self.blocks(batch.windows[:, None])  # (batch, 256, frames / 16, bands / 16)
        return maps.amax(dim=(2, 3))
