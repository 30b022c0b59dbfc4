"""The random numbers of a training. Even on a GPU some are drawn on the CPU, so both generators count."""

import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor


def seed_generators(device: torch.device, seed: int) -> None:
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        getattr(torch, device.type).manual_seed(seed)


def seed_plain_generators(seed: int, step: int) -> None:
    """A plug-in may draw from NumPy or from Python. Seeded anew for each step, they need no place in a checkpoint."""
    np.random.seed([seed, step])
    random.seed(step << 32 | seed)


def random_states(device: torch.device) -> dict[str, Tensor]:
    if device.type == "cpu":
        return {"random": torch.get_rng_state()}
    return {"random": getattr(torch, device.type).get_rng_state(), "random_on_cpu": torch.get_rng_state()}


def restore_random_states(device: torch.device, states: Mapping[str, Tensor]) -> None:
    """Another kind of device has another kind of generator, which then simply starts afresh."""
    for state in (states[name] for name in ("random", "random_on_cpu") if name in states):
        if state.shape == torch.get_rng_state().shape:
            torch.set_rng_state(state)
        elif state.shape == random_states(device)["random"].shape:
            getattr(torch, device.type).set_rng_state(state)


@contextmanager
def callers_generators_kept() -> Iterator[None]:
    of_numpy, of_python = np.random.get_state(), random.getstate()
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        np.random.set_state(of_numpy)
        random.setstate(of_python)
