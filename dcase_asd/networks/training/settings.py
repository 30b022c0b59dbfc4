"""A recipe's `training` section."""

import math
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from dcase_asd.networks.training.augmentations import Augmentation, Mixup, Noise
from dcase_asd.networks.training.optimizer_kinds import AdamW, Optimizer
from dcase_asd.support.components import Settings
from dcase_asd.support.yaml_files import Schema


class Training(Settings):
    unkeyed_values: ClassVar[dict[str, Any]] = {"target_held_out": 0}

    epochs: int = Field(100, ge=1, le=100_000)
    stop_at: int | None = Field(None, ge=1)  # the result is that after this epoch; the schedule stays that of `epochs`
    keep_epochs: tuple[Annotated[int, Field(ge=1)], ...] = Field((), max_length=256)  # each becomes a system too
    batch_size: int = Field(32, ge=2, le=2**16)
    optimizer: Optimizer = AdamW()
    learning_rate: float = Field(0.001, gt=0)  # at its peak
    schedule: Literal["constant", "cosine", "linear"] = "constant"  # after the warm-up; the last two fall to zero
    warmup_steps: int = Field(0, ge=0)
    warmup_share: float = Field(0.0, ge=0, lt=1)  # of all steps; the longer of the two warm-ups holds
    rates: dict[str, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)  # factors, by the start of a name
    weight_decay: float = Field(0.0, ge=0)
    clip_gradient: float | None = Field(None, gt=0)  # the largest norm of all gradients together
    average: int = Field(1, ge=1)  # the result is the mean of the weights after each of this many last epochs
    held_out: float = Field(0.1, gt=0, le=0.5)  # the share of clips kept for validation and the threshold
    target_held_out: int = Field(10, ge=0)  # at least this many target clips of a section, but at most half of them
    patience: int | None = Field(None, ge=1)  # stop after this many epochs without a better validation loss
    restore_best: bool = False
    random_crop: bool = False  # one window per clip at a random place, in place of all its windows
    passes: int = Field(1, ge=1, le=100)  # over the windows in one epoch
    augment: tuple[Augmentation, ...] = Field((), max_length=8)  # in this order
    mixup_share: float = Field(0.0, ge=0, le=1)  # these two are short for a mixup at the start of `augment`
    mixup_alpha: float = Field(1.0, gt=0)

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if sum(isinstance(one, Mixup) for one in self.augmentations) > 1:
            raise ValueError("mixup is given twice; set mixup_share to 0, or leave it out of augment")
        if self.average > 1 and (self.restore_best or self.patience):
            raise ValueError("average cannot be combined with restore_best or patience")
        return self

    def changed_settings(self) -> dict[str, Any]:
        """Keeping epochs changes no result, nor does a stop at the end."""
        idle = ("keep_epochs", "stop_at") if self.last_epoch == self.epochs else ("keep_epochs",)
        return {key: value for key, value in super().changed_settings().items() if key not in idle}

    def settings_on_the_way(self) -> dict[str, Any]:
        """Trainings that agree in these go through the same weights, however long they last."""
        lengths = ("stop_at", "epochs") if self.is_start_of_longer else ("stop_at",)
        return {key: value for key, value in self.changed_settings().items() if key not in lengths}

    @property
    def is_start_of_longer(self) -> bool:
        """Whether no step depends on the number of epochs."""
        return self.schedule == "constant" and not self.warmup_share and self.average == 1

    @property
    def last_epoch(self) -> int:
        return min(self.epochs, self.stop_at or self.epochs)

    @property
    def augmentations(self) -> tuple[Augmentation, ...]:
        short = (Mixup(share=self.mixup_share, alpha=self.mixup_alpha),) if self.mixup_share else ()
        return *short, *self.augment

    @property
    def needs_noise_clips(self) -> bool:
        return any(one.needs_noise() for one in self.augment)

    @property
    def supplemental_noises(self) -> list[Noise]:
        return [one for one in self.augment if isinstance(one, Noise) and one.needs_noise()]

    def rate_factor(self, step: int, steps: int) -> float:
        """The share of the peak learning rate at one of all the steps, which count from 0."""
        warmup = max(self.warmup_steps, round(self.warmup_share * steps))
        if step < warmup:
            return (step + 1) / warmup
        done = (step - warmup) / (steps - warmup)
        return {"constant": 1.0, "cosine": (1 + math.cos(math.pi * done)) / 2, "linear": 1 - done}[self.schedule]


class Epoch(Schema):
    training_loss: float
    validation_loss: float
