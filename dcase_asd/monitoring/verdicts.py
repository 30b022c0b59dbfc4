"""What is said of a recording: the verdict on each window, its events, and the verdict on the whole."""

from pathlib import Path
from typing import NamedTuple

from dcase_asd.challenge.editions import Domain


class Window(NamedTuple):
    start: float  # in seconds
    end: float
    score: float
    threshold: float
    anomalous: bool | None  # None where no verdict can be given
    domain: Domain | None  # whose threshold was used
    cause: str | None  # why there is no verdict
    note: str | None

    @property
    def verdict(self) -> str:
        return _verdict(self.anomalous, self.cause)


class Event(NamedTuple):
    start: float  # in seconds
    end: float
    score: float  # of its highest window


class Prediction(NamedTuple):
    """For several windows, the score is the highest that two in a row reach, and the threshold that of an event."""

    clip: Path
    machine: str | None  # these four are None for a file that could not be scored
    section: int | None
    score: float | None
    threshold: float | None
    anomalous: bool | None  # whether it has an event; None where no verdict can be given
    domain: Domain | None = None  # whose threshold was used
    cause: str | None = None  # why there is no verdict
    note: str | None = None
    windows: tuple[Window, ...] = ()
    events: tuple[Event, ...] = ()
    alarms_per_day: float | None = None  # to expect from a healthy machine; None for a single window

    @property
    def verdict(self) -> str:
        return _verdict(self.anomalous, self.cause)

    @property
    def failed(self) -> bool:
        return self.score is None


def _verdict(anomalous: bool | None, cause: str | None) -> str:
    return f"no verdict: {cause}" if anomalous is None else "anomalous" if anomalous else "normal"
