"""The optimisers as a recipe names them. Reading a recipe must not import torch, so each is built on demand."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, cast

from pydantic import Field

from dcase_asd.support.components import Component

if TYPE_CHECKING:
    import torch

Groups = list[dict[str, Any]]
Share = Annotated[float, Field(ge=0, lt=1)]


class Optimizer(Component):
    family: ClassVar[str] = "optimizer"

    def build(self, groups: Groups) -> "torch.optim.Optimizer":
        """:param groups: PyTorch's parameter groups, each with its `params`, `lr` and `weight_decay`."""
        raise NotImplementedError


class AdamW(Optimizer):
    kind: str = "adamw"
    betas: tuple[Share, Share] = (0.9, 0.999)
    eps: float = Field(1e-8, gt=0)

    def build(self, groups: Groups) -> "torch.optim.Optimizer":
        import torch

        from dcase_asd.networks.training.fused_adamw import FusedAdamW

        if all(value.dtype == torch.float32 for group in groups for value in group["params"]):
            return cast("torch.optim.Optimizer", FusedAdamW(groups, self.betas, self.eps))
        return torch.optim.AdamW(groups, **self._options(groups))

    def _options(self, groups: Groups) -> dict[str, Any]:
        fused = all(value.is_floating_point() for group in groups for value in group["params"])
        is_in_graph = not isinstance(groups[0]["lr"], float)  # the rate is then a tensor on the device
        return {"betas": self.betas, "eps": self.eps, "fused": fused, "capturable": is_in_graph}


class Adam(AdamW):
    """Its weight decay is added to the gradient."""

    kind: str = "adam"

    def build(self, groups: Groups) -> "torch.optim.Optimizer":
        import torch

        return torch.optim.Adam(groups, **self._options(groups))


class Sgd(Optimizer):
    graph_safe: ClassVar[bool] = False  # it reads its rate back

    kind: str = "sgd"
    momentum: Share = 0.9
    nesterov: bool = False

    def build(self, groups: Groups) -> "torch.optim.Optimizer":
        import torch

        return torch.optim.SGD(groups, momentum=self.momentum, nesterov=self.nesterov and self.momentum > 0)
