"""Running a trained network over clips, in fp32."""

import numpy as np
import torch
from numpy.typing import NDArray

from dcase_asd.features.base import Embeddings
from dcase_asd.networks.base import Network, build_network
from dcase_asd.networks.specs import NetworkSpec, Output, Shape, State
from dcase_asd.networks.training.jobs import Examples
from dcase_asd.networks.training.windows import Places, Windows
from dcase_asd.support.devices import choose_device, torch_threads
from dcase_asd.support.errors import UserError
from dcase_asd.support.parallel import threaded_map
from dcase_asd.support.progress import Task

_FEW_VALUES = 2**13  # a pass over so small a batch is mostly Python, which threads only slow down


def load_network(spec: NetworkSpec, shape: Shape, weights: State, device: str) -> Network:
    network = build_network(spec, shape, 0, choose_device(device))
    try:
        network.load_trained({name: torch.tensor(array) for name, array in weights.items()})
    except RuntimeError as error:
        raise UserError(
            f"The saved weights do not fit the network '{spec.kind}' as it is now. Train it again."
        ) from error
    return network


def embed_clips(network: Network, output: Output, examples: Examples, task: Task) -> Embeddings:
    """The mean of one of the network's outputs over each clip's windows, shaped (clips, bands, size)."""
    clips = np.arange(len(examples.features))
    device = next(network.parameters()).device
    windows = Windows(examples, device, resident=False)
    places = windows.places(clips)
    # On a CPU no batch holds two clips and none is shared between threads, so a clip's score has the same bits
    # whatever is scored beside it. A GPU needs larger batches to be of use.
    stretches = np.split(places, np.flatnonzero(np.diff(places[:, 0])) + 1) if device.type == "cpu" else [places]
    size = windows.inference_batch_size
    batches = [stretch[first : first + size] for stretch in stretches for first in range(0, len(stretch), size)]

    @torch.inference_mode()
    def sums_by_clip(some: Places) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        values = getattr(network, output)(windows.cut(windows.tensor(some))).numpy(force=True)
        numbers, firsts = np.unique(some[:, 0], return_index=True)
        values = values.reshape(len(some), -1, values.shape[-1] if values.ndim > 1 else 1)
        return numbers, np.add.reduceat(values, firsts, dtype=np.float64)

    sums = None
    gains_from_threads = (
        device.type == "cpu" and len(batches[0]) * examples.frames * examples.features.size > _FEW_VALUES
    )
    with torch_threads(1):
        for rows, values in threaded_map(
            sums_by_clip, batches, threads=None if gains_from_threads else 1, chunk=2 if gains_from_threads else 64
        ):
            if sums is None:
                sums = np.zeros((len(clips), *values.shape[1:]))
            sums[rows] += values
            task.update(rows[-1] + 1)
    assert sums is not None
    return sums / np.unique(places[:, 0], return_counts=True)[1][:, None, None]
