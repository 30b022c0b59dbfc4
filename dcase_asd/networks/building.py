"""Building a network from its spec, the same for one seed whatever else is going on."""

import torch
from torch import nn

from dcase_asd.networks.base import Network
from dcase_asd.networks.specs import NetworkSpec, Shape


def build_network(spec: NetworkSpec, shape: Shape, seed: int, device: torch.device) -> Network:
    with torch.random.fork_rng(devices=[]):  # layers draw their first weights from the caller's generator
        torch.default_generator.manual_seed(seed)
        network = spec.build(shape).to(device)
    network.generator = default_generator(device)
    for layer in network.modules():
        if spec.channels_last and isinstance(layer, nn.Conv2d):
            layer.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network.eval()


def default_generator(device: torch.device) -> torch.Generator:
    if device.type == "cuda":
        return torch.cuda.default_generators[torch.cuda.current_device()]
    return torch.default_generator if device.type == "cpu" else torch.Generator(device)
