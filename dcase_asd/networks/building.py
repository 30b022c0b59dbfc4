"""Building a network from its spec, the same for one seed whatever else is going on."""

import threading

import torch
from torch import nn

from dcase_asd.networks.base import Network
from dcase_asd.networks.specs import NetworkSpec, Shape

_GLOBAL_GENERATOR = threading.Lock()


def build_network(spec: NetworkSpec, shape: Shape, seed: int, device: torch.device) -> Network:
    # Layers draw their first weights from the global generator, which other threads and the caller also use.
    with _GLOBAL_GENERATOR, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = spec.build(shape).to(device)
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            layer.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network.eval()
