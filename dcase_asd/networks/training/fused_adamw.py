"""PyTorch's fused AdamW without its `Optimizer` class, whose first use imports the compiler for over a second."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from dcase_asd.networks.training.optimizer_kinds import Groups


class FusedAdamW:
    def __init__(self, groups: Groups, betas: tuple[float, float], eps: float) -> None:
        self.param_groups = groups
        self.state: defaultdict[Tensor, dict[str, Any]] = defaultdict(dict)
        self._options: dict[str, Any] = {"beta1": betas[0], "beta2": betas[1], "eps": eps}
        self._options |= {"amsgrad": False, "maximize": False}

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            if not (weights := [value for value in group["params"] if value.grad is not None]):
                continue
            states = [self.state[value] or self._first_state(value) for value in weights]
            steps, means, squares = ([state[name] for state in states] for name in ("step", "exp_avg", "exp_avg_sq"))
            gradients = [value.grad for value in weights]
            torch._foreach_add_(steps, 1)
            torch._fused_adamw_(
                weights, gradients, means, squares, [], steps,
                lr=group["lr"], weight_decay=group["weight_decay"], **self._options,
            )  # fmt: skip

    def _first_state(self, value: Tensor) -> dict[str, Any]:
        self.state[value] |= {name: torch.zeros_like(value) for name in ("exp_avg", "exp_avg_sq")}
        self.state[value]["step"] = torch.zeros((), device=value.device)
        return self.state[value]
