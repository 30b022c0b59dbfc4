"""The values that a network logs, averaged over an epoch. They stay on the device until it ends."""

import torch
from torch import Tensor


class LoggedValues:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.prefix = ""
        self.totals: dict[str, Tensor] = {}  # each one's sum and count, changed in place so that CUDA can replay it

    def add(self, name: str, value: Tensor | float) -> None:
        if (name := f"{self.prefix}{name}") not in self.totals:
            self.totals[name] = torch.zeros(2, device=self.device)
        total, count = self.totals[name]
        total.add_(value.detach().float().mean() if isinstance(value, Tensor) else float(value))
        count.add_(1)

    def take_means(self) -> dict[str, float]:
        totals = {name: tensor.tolist() for name, tensor in self.totals.items()}
        for tensor in self.totals.values():
            tensor.zero_()
        return {name: total / count for name, (total, count) in totals.items() if count}
