"""A recipe's `training` section."""

from typing import Any, ClassVar

from pydantic import Field

from dcase_asd.settings import Settings
from dcase_asd.yaml_files import Schema


class Training(Settings):
    format_1_values: ClassVar[dict[str, Any]] = {"target_held_out": 0}

    epochs: int = Field(100, ge=1, le=100_000)
    batch_size: int = Field(32, ge=2, le=2**16)
    learning_rate: float = Field(0.001, gt=0)  # Adam's
    weight_decay: float = Field(0.0, ge=0)  # decoupled, as in AdamW
    held_out: float = Field(0.1, gt=0, le=0.5)  # the share of clips kept for validation and the threshold
    target_held_out: int = Field(10, ge=0)  # at least this many target clips of a section, but at most half of them
    patience: int | None = Field(None, ge=1)  # stop after this many epochs without a better validation loss
    restore_best: bool = False
    random_crop: bool = False  # one window per clip at a random place, in place of all its windows
    passes: int = Field(1, ge=1, le=100)  # over the windows in one epoch
    mixup_share: float = Field(0.0, ge=0, le=1)  # of an epoch's windows, mixed with another of their batch
    mixup_alpha: float = Field(1.0, gt=0)  # the mixing weight is drawn from Beta(alpha, alpha)


class Epoch(Schema):
    training_loss: float
    validation_loss: float
