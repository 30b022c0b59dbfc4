"""AdamW as one call of PyTorch's fused kernel.

`torch.optim.AdamW(fused=True)` ends in the same kernel, and a test holds the two equal. Its Python around the call
takes a sixth of the autoencoder's step when models train in threads, and importing it takes a second.
"""

import torch
from torch import Tensor, nn


class AdamW:
    def __init__(self, network: nn.Module, learning_rate: float, weight_decay: float) -> None:
        self._parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
        self._learning_rate, self._weight_decay = learning_rate, weight_decay
        self._means = [torch.zeros_like(parameter) for parameter in self._parameters]
        self._squares = [torch.zeros_like(parameter) for parameter in self._parameters]
        self._steps = torch.zeros((), device=self._parameters[0].device)  # on the device, so that a graph can count

    def step(self) -> None:
        """Apply the gradients, and clear them."""
        rows = zip(self._parameters, self._means, self._squares, strict=True)
        used = [(value, value.grad, mean, square) for value, mean, square in rows if value.grad is not None]
        values, gradients, means, squares = zip(*used, strict=True)
        self._steps += 1
        with torch.no_grad():
            torch._fused_adamw_(
                values, gradients, means, squares, (), [self._steps] * len(used), lr=self._learning_rate,
                beta1=0.9, beta2=0.999, weight_decay=self._weight_decay, eps=1e-8, amsgrad=False, maximize=False,
            )  # fmt: skip
        for value in values:
            value.grad = None

    def state(self) -> dict[str, Tensor]:
        """The tensors themselves, to be saved or to be copied into."""
        return {str(number): tensor for number, tensor in enumerate([self._steps, *self._means, *self._squares])}
