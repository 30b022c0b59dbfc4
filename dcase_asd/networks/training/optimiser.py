"""A recipe's optimiser at work: a learning rate for each group of parameters, and its state as named tensors."""

import json
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from dcase_asd.networks.training.settings import Training
from dcase_asd.support.errors import UserError, listing

_REST = "rest"


class Optimiser:
    def __init__(self, network: nn.Module, settings: Training, *, capturable: bool) -> None:
        """:param capturable: keep the rates and the step counts on the device, so that a CUDA graph can use them."""
        self._settings = settings
        named = {name: value for name, value in network.named_parameters() if value.requires_grad}
        if not named:
            raise UserError("The network has no weights to train. For a frozen encoder alone, use pretrained-knn.")
        self._parameters = list(named.values())
        groups = _by_rate(named, settings.rates)
        peaks, device = [settings.learning_rate * factor for factor in groups], self._parameters[0].device
        rates = [torch.tensor(peak, device=device) if capturable else peak for peak in peaks]
        self.inner = settings.optimizer.build(
            [
                {"params": values, "lr": rate, "weight_decay": settings.weight_decay}
                for values, rate in zip(groups.values(), rates, strict=True)
            ]
        )
        self._peaks = peaks if capturable else [group["lr"] for group in self.inner.param_groups]  # it may regroup
        self._factor = 1.0

    def set_rate(self, factor: float) -> None:
        if factor != self._factor:
            self._factor = factor
            for group, peak in zip(self.inner.param_groups, self._peaks, strict=True):
                if isinstance(group["lr"], Tensor):
                    group["lr"].fill_(peak * factor)
                else:
                    group["lr"] = peak * factor

    def step(self) -> None:
        """Apply the gradients, and clear them."""
        if self._settings.clip_gradient:
            nn.utils.clip_grad_norm_(self._parameters, self._settings.clip_gradient)
        self.inner.step()
        self.clear_gradients()

    def clear_gradients(self) -> None:
        for value in self._parameters:
            value.grad = None

    def state(self) -> dict[str, Tensor]:
        """The tensors themselves, to be copied into."""
        return {name: value for name, value in self._remembered().items() if isinstance(value, Tensor)}

    def saved(self) -> dict[str, Tensor]:
        """With all else that the optimiser remembers, such as plain numbers and lists of tensors, as JSON."""
        tensors = self.state()

        def name_of(value: object) -> dict[str, str]:
            if not isinstance(value, Tensor):
                raise UserError(f"The optimiser's state holds a {type(value).__name__}, which a checkpoint cannot.")
            tensors[name := f"{_REST}.{len(tensors)}"] = value
            return {"tensor": name}

        rest = json.dumps(
            {name: one for name, one in self._remembered().items() if name not in tensors}, default=name_of
        )
        return tensors | {_REST: torch.tensor(list(rest.encode()), dtype=torch.uint8)}

    def load(self, saved: Mapping[str, Tensor]) -> None:
        def with_tensors(item: dict[str, Any]) -> object:
            return saved[item["tensor"]].to(self._parameters[0].device) if item.keys() == {"tensor"} else item

        rest = json.loads(bytes(saved[_REST].tolist()), object_hook=with_tensors) if _REST in saved else {}
        for key, value in {**saved, **rest}.items():
            owner, _, name = key.partition(".")
            if owner.isdecimal():
                parameter = self._parameters[int(owner)]
                self.inner.state[parameter][name] = _beside(parameter, value)
            elif owner != _REST:
                group = self.inner.param_groups[int(owner.removeprefix("group"))]
                group[name] = _beside(group["params"][0], value)

    def _remembered(self) -> dict[str, Any]:
        states = {str(number): self.inner.state.get(value, {}) for number, value in enumerate(self._parameters)}
        for number, group in enumerate(self.inner.param_groups):
            states[f"group{number}"] = {name: value for name, value in group.items() if _is_learned(name, value)}
        return {f"{owner}.{name}": value for owner, state in states.items() for name, value in state.items()}


def _beside(parameter: Tensor, value: object) -> object:
    if not isinstance(value, Tensor):
        return value
    if value.shape != parameter.shape:
        return value.to(parameter.device)
    return torch.empty_like(parameter, dtype=value.dtype).copy_(value)  # the fused kernel needs the same layout


def _is_learned(key: str, value: object) -> bool:
    """Some optimisers keep numbers in their groups. The rate follows from the step, and switches from the device."""
    return key != "lr" and isinstance(value, int | float | Tensor) and not isinstance(value, bool)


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
