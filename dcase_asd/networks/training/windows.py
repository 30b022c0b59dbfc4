"""Windows of features, cut by index from frames that are stored once."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dcase_asd.networks.base import Batch
from dcase_asd.networks.training.jobs import Examples

Places = NDArray[np.int64]  # (windows, 2): clip number and first frame

_VALUES_PER_INFERENCE_BATCH = {"cpu": 2**18, "cuda": 2**22, "mps": 2**20}


class Windows:
    """A clip that is shorter than a window is repeated to fill it."""

    def __init__(
        self, examples: Examples, device: torch.device, *, resident: bool = True, repeats: bool = False
    ) -> None:
        """
        :param resident: keep the frames on the device; otherwise each batch is copied there.
        :param repeats: allow windows that run past a clip's end, however long it is.
        """
        self.examples, self.device = examples, device
        self.home = device if resident else torch.device("cpu")
        features = examples.features
        self._lengths = self.tensor(features.lengths)
        self._classes = self.tensor(examples.classes)
        self._is_target = self.tensor(examples.is_target)
        if self.home.type != "cpu":
            self._copy_frames_to_device()
        self._steps = torch.arange(examples.frames, device=self.home)
        self._repeats = repeats or features.lengths.min() < examples.frames

    @property
    def inference_batch_size(self) -> int:
        values = self.examples.frames * self.examples.features.size
        return max(1, _VALUES_PER_INFERENCE_BATCH[self.device.type] // values)

    def places(self, clips: NDArray[np.int64]) -> Places:
        """Every window of the clips, in order. One more ends with the clip if over an eighth of a window is left."""
        frames, hop = self.examples.frames, self.examples.hop
        last = np.maximum(self.examples.features.lengths[clips] - frames, 0)
        counts = last // hop + 1 + (last % hop > frames / 8)
        numbers = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        return np.column_stack([np.repeat(clips, counts), np.minimum(numbers * hop, np.repeat(last, counts))])

    def random_places(self, clips: NDArray[np.int64], random: np.random.Generator) -> Places:
        """One window of each clip."""
        lengths = self.examples.features.lengths[clips]
        repeated = -(-self.examples.frames // lengths) * lengths
        return np.column_stack([clips, random.integers(repeated - self.examples.frames + 1)])

    def random_windows(self, count: int) -> Tensor:
        """From any clips and places, by PyTorch's random numbers; shaped (count, frames, size)."""
        clips = torch.randint(len(self._lengths), (count,), device=self.home)
        room = (self._lengths.index_select(0, clips) - self.examples.frames + 1).clamp(min=1)
        return self.cut(torch.stack([clips, (torch.rand(count, device=self.home) * room).long() % room], 1)).windows

    def tensor(self, array: NDArray[np.generic]) -> Tensor:
        return torch.from_numpy(array).to(self.home)

    def cut(self, places: Tensor) -> Batch:
        clips = places[:, 0]
        frames = places[:, 1:] + self._steps  # (batch, frames)
        if self._repeats:
            frames %= self._lengths.index_select(0, clips)[:, None]
        if self.home.type == "cpu":
            windows = torch.from_numpy(self.examples.features.frames_at(clips.numpy(), frames.numpy()))
        else:
            windows = self._frames[frames + self._starts.index_select(0, clips)[:, None]]
        batch = Batch(windows, self._classes.index_select(0, clips), self._is_target.index_select(0, clips), places)
        return batch if self.home == self.device else Batch(*(tensor.to(self.device) for tensor in batch))

    def _copy_frames_to_device(self) -> None:
        features = self.examples.features
        starts = np.cumsum(features.lengths) - features.lengths
        self._starts = self.tensor(starts)
        self._frames = torch.empty((int(features.lengths.sum()), features.size), device=self.home)
        for clip, start in enumerate(starts):
            self._frames[start : start + features.lengths[clip]] = torch.tensor(features[clip])
