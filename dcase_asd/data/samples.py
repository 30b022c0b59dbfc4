"""What the two readers of audio have in common."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcase_asd.support.errors import UserError

Samples = NDArray[np.float32]
Sound = tuple[NDArray[Any], int]  # floats or 16-bit integers shaped (samples, channels), and their rate


class Block(NamedTuple):
    """A piece of a recording. Where one starts later than the last ended, sound was lost. The last may be empty."""

    start: float  # in seconds
    samples: NDArray[Any]  # as in `Sound`
    rate: int

    @property
    def end(self) -> float:
        return self.start + len(self.samples) / self.rate

    def between(self, first: int, stop: int | None = None) -> "Block":
        return Block(self.start + first / self.rate, self.samples[first:stop], self.rate)


_MAX_DAYS = 31
_MAX_AMPLITUDE = 2.0**31  # some programs save floats on an integer scale; beyond that, power overflows


def as_floats(samples: NDArray[Any]) -> Samples:
    """A copy, with a full scale of 1."""
    return np.multiply(samples, np.float32(2**-15 if samples.dtype == np.int16 else 1), dtype=np.float32)


def require_finite_samples(block: Samples, path: Path) -> None:
    if not np.abs(block).max(initial=0) <= _MAX_AMPLITUDE:
        raise UserError(f"{path}: holds samples that are NaN, infinite or absurdly large.")


def require_within_limit(seconds: float, path: Path) -> None:
    if seconds > _MAX_DAYS * 86_400:
        raise UserError(f"{path}: past the limit of {_MAX_DAYS} days for one file.")


def cut_short(path: Path) -> UserError:
    return UserError(
        f"{path}: cut short; it has less sound than its header says. If the original is whole, copy it again, "
        "and otherwise save it anew in an audio editor."
    )


def unreadable(path: Path, cause: str) -> UserError:
    return UserError(f"{path}: not readable as audio ({cause.rstrip('.')}).")
