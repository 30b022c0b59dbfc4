"""What the two readers of audio have in common."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcase_asd.support.errors import UserError

Samples = NDArray[np.float32]
Sound = tuple[NDArray[Any], int]  # floats or 16-bit integers shaped (samples, channels), and their rate

_MAX_DAYS = 31
_MAX_AMPLITUDE = 2.0**31  # some programs save floats on an integer scale; beyond that, power overflows


def require_finite_samples(block: Samples, path: Path) -> None:
    if not np.abs(block).max(initial=0) <= _MAX_AMPLITUDE:
        raise UserError(f"{path}: holds samples that are NaN, infinite or absurdly large.")


def require_within_limit(seconds: float, path: Path) -> None:
    if seconds > _MAX_DAYS * 86_400:
        raise UserError(f"{path}: past the limit of {_MAX_DAYS} days for one file.")


def cut_short(path: Path) -> UserError:
    return UserError(f"{path}: cut short; it has less sound than its header says. Copy it again.")


def unreadable(path: Path, cause: str) -> UserError:
    return UserError(f"{path}: not readable as audio ({cause.rstrip('.')}).")
