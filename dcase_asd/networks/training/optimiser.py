"""AdamW with a learning rate for each group of parameters, and its state as named tensors."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from dcase_asd.networks.training.settings import Training
from dcase_asd.support.errors import UserError, listing


class Optimiser:
    def __init__(self, network: nn.Module, settings: Training, *, capturable: bool) -> None:
        """:param capturable: keep the rates and the step counts on the device, so that a CUDA graph can use them."""
        self._settings = settings
        named = {name: value for name, value in network.named_parameters() if value.requires_grad}
        self._parameters = list(named.values())
        groups = _by_rate(named, settings.rates)
        self._peaks = [settings.learning_rate * factor for factor in groups]
        device = self._parameters[0].device
        self._adamw = torch.optim.AdamW(
            [
                {"params": values, "lr": torch.tensor(peak, device=device) if capturable else peak}
                for values, peak in zip(groups.values(), self._peaks, strict=True)
            ],
            weight_decay=settings.weight_decay,
            fused=all(value.is_floating_point() for value in self._parameters),
            capturable=capturable,
        )
        self._factor = 1.0

    def set_rate(self, factor: float) -> None:
        if factor != self._factor:
            self._factor = factor
            for group, peak in zip(self._adamw.param_groups, self._peaks, strict=True):
                if isinstance(group["lr"], Tensor):
                    group["lr"].fill_(peak * factor)
                else:
                    group["lr"] = peak * factor

    def step(self) -> None:
        """Apply the gradients, and clear them."""
        if self._settings.clip_gradient:
            nn.utils.clip_grad_norm_(self._parameters, self._settings.clip_gradient)
        self._adamw.step()
        for value in self._parameters:
            value.grad = None

    def state(self) -> dict[str, Tensor]:
        """The tensors themselves, to be saved or to be copied into."""
        return {
            f"{number}.{name}": tensor
            for number, value in enumerate(self._parameters)
            for name, tensor in self._adamw.state.get(value, {}).items()
        }

    def load(self, state: Mapping[str, Tensor]) -> None:
        for key, tensor in state.items():
            number, _, name = key.partition(".")
            value = self._parameters[int(number)]
            # The fused kernel needs each moment laid out as its parameter is.
            loaded = tensor.to(value.device) if name == "step" else torch.empty_like(value).copy_(tensor)
            self._adamw.state[value][name] = loaded.detach()


def _by_rate(named: Mapping[str, nn.Parameter], rates: Mapping[str, float]) -> dict[float, list[nn.Parameter]]:
    """The longest start that fits a parameter's name gives its factor."""
    if unused := [start for start in rates if not any(name.startswith(start) for name in named)]:
        parts = dict.fromkeys(name.partition(".")[0] for name in named)
        raise UserError(
            f"training.rates: no parameter's name starts with {listing(unused)}. They start with {listing(parts)}."
        )
    groups: dict[float, list[nn.Parameter]] = {}
    for name, value in named.items():
        fitting = max((start for start in rates if name.startswith(start)), key=len, default="")
        groups.setdefault(rates.get(fitting, 1.0), []).append(value)
    return groups
