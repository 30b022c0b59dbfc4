"""From an encoder's tokens to one vector, as a recipe names it. Reading a recipe must not import torch."""

from typing import TYPE_CHECKING, ClassVar, Self

from pydantic import Field

from dcase_asd.support.components import Component
from dcase_asd.support.errors import UserError

if TYPE_CHECKING:
    from torch import Tensor, nn

    from dcase_asd.features.encoders.base import Tokens

_SMALLEST = 1e-6  # a root has no gradient at zero


class Pooling(Component):
    """Define `pool`, or `build` if it has weights to learn."""

    family: ClassVar[str] = "pooling"
    per_band: ClassVar[bool] = True  # whether frozen features take it in each frequency band

    def pool(self, tokens: "Tokens") -> "Tensor":
        """Shaped (batch, any size)."""
        raise NotImplementedError

    def build(self, size: int) -> "nn.Module":
        """A module that does what `pool` does, for tokens of this size."""
        from dcase_asd.features.encoders.token_pooling import WithoutWeights

        return WithoutWeights(self.pool)

    def with_power(self, power: float) -> Self:
        """With its owner's `deviation_power`, if it has a use for that."""
        return self


class Mean(Pooling):
    kind: str = "mean"

    def pool(self, tokens: "Tokens") -> "Tensor":
        return tokens.grid.mean(dim=(1, 2))


class Maximum(Pooling):
    kind: str = "max"

    def pool(self, tokens: "Tokens") -> "Tensor":
        return tokens.grid.amax(dim=(1, 2))


class GeneralisedMean(Pooling):
    """Of the positive values. It lies between their mean and their maximum."""

    kind: str = "generalised-mean"
    exponent: float = Field(3.0, ge=1, le=64)

    def pool(self, tokens: "Tokens") -> "Tensor":
        return _generalised_mean(tokens.flat.float(), 1 / tokens.flat.shape[1], self.exponent)


class RelativeDeviation(Pooling):
    """Favours the tokens that lie far from the mean (arXiv 2603.04605)."""

    kind: str = "relative-deviation"
    power: float | None = Field(None, ge=0, le=64)  # 0 is the plain mean. By default, its owner's deviation_power
    exponent: float | None = Field(None, ge=1, le=64)  # the weights go into a generalised mean

    def pool(self, tokens: "Tokens") -> "Tensor":
        values, power = tokens.flat.float(), 4.0 if self.power is None else self.power
        deviations = (values - values.mean(dim=1, keepdim=True)).norm(dim=2, keepdim=True)
        weights = (1 + deviations / deviations.amax(dim=1, keepdim=True).clamp(min=1e-20)) ** power
        weights = weights / weights.sum(dim=1, keepdim=True)
        return _generalised_mean(values, weights, self.exponent) if self.exponent else (weights * values).sum(dim=1)

    def with_power(self, power: float) -> Self:
        return self.model_copy(update={"power": power}) if self.power is None else self


class ClassToken(Pooling):
    per_band: ClassVar[bool] = False

    kind: str = "class-token"

    def pool(self, tokens: "Tokens") -> "Tensor":
        if tokens.class_token is None:
            raise UserError("The encoder has no class token. Choose another pooling, such as mean.")
        return tokens.class_token


class Attentive(Pooling):
    kind: str = "attentive"

    def build(self, size: int) -> "nn.Module":
        from dcase_asd.features.encoders.token_pooling import AttentiveStatistics

        return AttentiveStatistics(size)


def _generalised_mean(values: "Tensor", weights: "Tensor | float", exponent: float) -> "Tensor":
    """From (batch, tokens, size) to (batch, size)."""
    positive = values.clamp(min=_SMALLEST)
    peak = positive.amax(dim=1, keepdim=True)  # a high power would leave the range of float32
    return peak[:, 0] * (weights * (positive / peak) ** exponent).sum(dim=1) ** (1 / exponent)
