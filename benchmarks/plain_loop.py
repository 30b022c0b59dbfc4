"""Seconds per step of a recipe's network in plain eager fp32 PyTorch, with its batch already on the device.

python -m benchmarks.plain_loop MODEL_FILE DEVICE
"""

import statistics
import sys
import time
from pathlib import Path

import torch

from dcase_asd.detection.detector import Detector
from dcase_asd.networks.base import Batch
from dcase_asd.networks.specs import Shape
from dcase_asd.workspace.model_file import load_model

_SECONDS = 5


def seconds_per_step(model: Detector, device: torch.device) -> float:
    recipe, record = model.recipe, model.record
    assert recipe.network
    shape, size = Shape(record.window_frames, record.feature_size, len(record.classes)), recipe.training.batch_size
    network = recipe.network.build(shape).to(device)
    optimiser = torch.optim.Adam(network.parameters(), recipe.training.learning_rate)
    tensors = (torch.randn(size, shape.frames, shape.size), torch.rand(size, shape.classes).softmax(1))
    batch = Batch(*(tensor.to(device) for tensor in (*tensors, torch.zeros(size).bool(), torch.zeros(size, 2).long())))
    times: list[float] = []
    while sum(times[2:]) < _SECONDS:
        start = time.perf_counter()
        optimiser.zero_grad()
        loss = network.loss(batch)
        loss.backward()
        optimiser.step()
        loss.item()
        times.append(time.perf_counter() - start)
    return statistics.median(times[2:])


if __name__ == "__main__":
    detector = load_model(Path(sys.argv[1]))
    assert isinstance(detector, Detector)
    print(seconds_per_step(detector, torch.device(sys.argv[2])))
