"""The classifier of Pham, Jalali, Dinica and Schindler (DCASE 2021 technical report)."""

from itertools import pairwise

from torch import Tensor, nn

from dcase_asd.networks.base import Batch, Classifier

_CHANNELS = (1, 32, 64, 128, 256)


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
                    nn.Dropout(dropout),
                )
            )
        self.head = nn.Linear(_CHANNELS[-1], classes)

    def embed(self, batch: Batch) -> Tensor:
        maps = self.blocks(batch.windows[:, None])  # (batch, 256, frames / 16, bands / 16)
        return maps.amax(dim=(2, 3))
