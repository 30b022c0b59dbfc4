"""Changing a batch of training windows. The built-in ways keep their shapes and stay on the device."""

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple

from pydantic import Field

from dcase_asd.support.components import Component

if TYPE_CHECKING:
    from torch import Tensor

    from dcase_asd.networks.base import Batch

_NEPERS_PER_DECIBEL = 0.23025851


class Supply(NamedTuple):
    """What an augmentation may use besides the batch."""

    mixup_weights: "Tensor"  # (batch,): each window's own share in the mix with its neighbour
    channels: int = 1
    noise: "Callable[[int], Tensor] | None" = None  # gives so many random windows of the supplemental noise
    noisy: "Callable[[Tensor], Tensor] | None" = None  # gives the windows at these places, with noise in their audio


class Augmentation(Component):
    family: ClassVar[str] = "augmentation"

    def apply(self, batch: "Batch", supply: Supply) -> "Batch":
        raise NotImplementedError

    def needs_noise(self) -> bool:
        """Whether it uses the edition's supplemental noise."""
        return False


class Mixup(Augmentation):
    """Mixes a window, and its classes, with another of its batch."""

    kind: str = "mixup"
    share: float = Field(0.5, ge=0, le=1)  # of an epoch's windows
    alpha: float = Field(1.0, gt=0)  # the mixing weight is drawn from Beta(alpha, alpha)

    def apply(self, batch: "Batch", supply: Supply) -> "Batch":
        weights = supply.mixup_weights.to(batch.windows.device)[:, None]
        return batch._replace(
            windows=batch.windows.roll(1, 0).lerp_(batch.windows, weights[:, None]),
            classes=batch.classes.roll(1, 0).lerp_(batch.classes, weights),
        )


class SpecAugment(Augmentation):
    """Replaces one run of frames and one run of bands in each window by the window's mean."""

    kind: str = "specaugment"
    frames: float = Field(0.1, ge=0, le=1)  # the largest share of each
    bands: float = Field(0.1, ge=0, le=1)

    def apply(self, batch: "Batch", supply: Supply) -> "Batch":
        import torch

        windows = batch.windows

        def run(length: int, largest_share: float) -> "Tensor":
            """Shaped (batch, length)."""
            width, place = torch.rand(2, len(windows), 1, device=windows.device)
            width = (width * (int(largest_share * length) + 1)).floor()
            offsets = torch.arange(length, device=windows.device) - (place * (length - width + 1)).floor()
            return (offsets >= 0) & (offsets < width)

        mask = run(windows.shape[1], self.frames)[:, :, None] | run(windows.shape[2], self.bands)[:, None]
        return batch._replace(windows=torch.where(mask, windows.mean(dim=(1, 2), keepdim=True), windows))

    def describe(self) -> str:
        return "SpecAugment"


class Noise(Augmentation):
    kind: str = "noise"
    source: Literal["gaussian", "supplemental"] = "gaussian"  # supplemental: the edition's clips of noise alone
    share: float = Field(0.5, ge=0, le=1)
    snr: tuple[float, float] = (10.0, 30.0)  # in dB; drawn evenly between the two
    required: bool = True  # if not, a data set without supplemental noise is trained on without it
    copies: int = Field(2, ge=1, le=32)  # of each clip, for features that need the noise added to the audio

    def apply(self, batch: "Batch", supply: Supply) -> "Batch":
        import torch

        windows = batch.windows
        if self.needs_noise() and not (supply.noise or supply.noisy):
            return batch
        draw, place = torch.rand(2, len(windows), 1, 1, device=windows.device)
        snr = self.snr[0] + place * (self.snr[1] - self.snr[0])
        if not self.needs_noise():
            noisy = _added(windows, torch.randn_like(windows), snr)
        elif supply.noisy:
            noisy = supply.noisy(batch.places)
        else:
            assert supply.noise
            is_waveform = windows.shape[2] == supply.channels
            noisy = (_added if is_waveform else _added_in_decibels)(windows, supply.noise(len(windows)), snr)
        return batch._replace(windows=torch.where(draw < self.share, noisy, windows))

    def needs_noise(self) -> bool:
        return self.source == "supplemental"

    def describe(self) -> str:
        return "added noise"


def _added(windows: "Tensor", noise: "Tensor", snr: "Tensor") -> "Tensor":
    ratio = windows.std(dim=(1, 2), keepdim=True) / noise.std(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    return windows + noise * ratio * 10 ** (-snr / 20)


def _added_in_decibels(windows: "Tensor", noise: "Tensor", snr: "Tensor") -> "Tensor":
    """It is their powers that add up."""
    own, other = windows * _NEPERS_PER_DECIBEL, noise * _NEPERS_PER_DECIBEL
    other = other + (own.logsumexp((1, 2), True) - other.logsumexp((1, 2), True) - snr * _NEPERS_PER_DECIBEL)
    return own.logaddexp(other) / _NEPERS_PER_DECIBEL
