"""What the two readers of audio have in common."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcase_asd.errors import UserError

Samples = NDArray[np.float32]

_MAX_AMPLITUDE = 2.0**31  # some programs save floats on an integer scale; beyond that, power overflows


class AudioFormat(NamedTuple):
    rate: int
    channels: int
    samples: int


def require_finite_samples(block: Samples, path: Path) -> None:
    if not np.abs(block).max(initial=0) <= _MAX_AMPLITUDE:
        raise UserError(f"{path}: holds samples that are NaN, infinite or absurdly large.")


def require_at_most(seconds: float, limit: float, path: Path) -> None:
    if seconds > limit:
        raise UserError(f"{path}: past the limit of one hour. Cut it into shorter clips.")


def cut_short(path: Path) -> UserError:
    return UserError(f"{path}: cut short; it has less sound than its header says. Copy it again.")


def unreadable(path: Path, cause: str) -> UserError:
    return UserError(f"{path}: not readable as audio ({cause.rstrip('.')}).")
