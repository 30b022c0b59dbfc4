"""Changing a batch of training windows. All of it runs on the device with fixed shapes, so CUDA can replay it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from dcase_asd.networks.base import Batch
from dcase_asd.networks.training.settings import Augmentation, Mixup, Noise, SpecAugment
from dcase_asd.networks.training.windows import Windows

_NEPERS_PER_DECIBEL = 0.23025851


def augmented(batch: Batch, steps: Sequence[Augmentation], mixup_weights: Tensor, noise: Windows | None) -> Batch:
    """:param mixup_weights: (batch,), each window's own share in the mix with its neighbour."""
    for step in steps:
        if isinstance(step, Mixup):
            weights = mixup_weights.to(batch.windows.device)[:, None]
            batch = batch._replace(
                windows=batch.windows.roll(1, 0).lerp_(batch.windows, weights[:, None]),
                classes=batch.classes.roll(1, 0).lerp_(batch.classes, weights),
            )
        elif isinstance(step, SpecAugment):
            batch = batch._replace(windows=_masked(batch.windows, step))
        elif noise or step.source == "gaussian":
            batch = batch._replace(windows=_with_noise(batch.windows, step, noise))
    return batch


def _masked(windows: Tensor, step: SpecAugment) -> Tensor:
    def run(length: int, largest_share: float) -> Tensor:
        """Shaped (batch, length)."""
        width, place = torch.rand(2, len(windows), 1, device=windows.device)
        width = (width * (int(largest_share * length) + 1)).floor()
        offsets = torch.arange(length, device=windows.device) - (place * (length - width + 1)).floor()
        return (offsets >= 0) & (offsets < width)

    mask = run(windows.shape[1], step.frames)[:, :, None] | run(windows.shape[2], step.bands)[:, None]
    return torch.where(mask, windows.mean(dim=(1, 2), keepdim=True), windows)


def _with_noise(windows: Tensor, step: Noise, clips: Windows | None) -> Tensor:
    draw, place = torch.rand(2, len(windows), 1, 1, device=windows.device)
    snr = step.snr[0] + place * (step.snr[1] - step.snr[0])
    noise = clips.random_windows(len(windows)) if clips and step.source == "supplemental" else None
    if noise is not None and windows.shape[2] > 1:  # spectra in dB, whose powers add up
        own, other = windows * _NEPERS_PER_DECIBEL, noise * _NEPERS_PER_DECIBEL
        other = other + (own.logsumexp((1, 2), True) - other.logsumexp((1, 2), True) - snr * _NEPERS_PER_DECIBEL)
        noisy = own.logaddexp(other) / _NEPERS_PER_DECIBEL
    else:
        noise = torch.randn_like(windows) if noise is None else noise
        ratio = windows.std(dim=(1, 2), keepdim=True) / noise.std(dim=(1, 2), keepdim=True).clamp(min=1e-12)
        noisy = windows + noise * ratio * 10 ** (-snr / 20)
    return torch.where(draw < step.share, noisy, windows)
