"""What is said of a recording: the verdict on each window, its events, and the verdict on the whole."""

from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple

from dcase_asd.challenge.editions import Domain
from dcase_asd.support.notebooks import as_plain_text


class Window(NamedTuple):
    start: float  # in seconds
    end: float
    score: float | None  # None for a stretch that was lost
    threshold: float
    anomalous: bool | None  # None where no verdict can be given
    domain: Domain | None  # whose threshold was used
    cause: str | None  # why there is no verdict
    note: str | None
    channel: int = 0  # that sounds least normal
    event: tuple[int, str] | None = None  # the number and the kind of the event that it is part of

    @property
    def verdict(self) -> str:
        return _verdict(self.anomalous, self.cause)


class Event(NamedTuple):
    start: float  # in seconds from the start of the file in which it begins
    end: float
    score: float  # of its highest window
    kind: Literal["sound", "level"] = "sound"  # level: nothing but the loudness differs
    channel: int = 0
    decibels: float | None = None  # for the kind `level`: how much louder it is at most, or quieter if negative
    start_time: datetime | None = None  # by the clock, if the file's name tells that
    end_time: datetime | None = None


class Prediction(NamedTuple):
    """For several windows, the score is that of one window with as much evidence as they have together at most."""

    clip: Path
    machine: str | None  # these four are None for a file that could not be scored
    section: int | None
    score: float | None
    threshold: float | None
    anomalous: bool | None  # whether an event reaches it; None where no verdict can be given
    domain: Domain | None = None  # whose threshold was used
    cause: str | None = None  # why there is no verdict
    note: str | None = None
    windows: tuple[Window, ...] = ()
    events: tuple[Event, ...] = ()
    alarms_per_day: float | None = None  # to expect from a healthy machine; None for a single window
    start_time: datetime | None = None  # if its name tells that

    @property
    def verdict(self) -> str:
        return _verdict(self.anomalous, self.cause)

    @property
    def failed(self) -> bool:
        return self.machine is None

    def _repr_html_(self) -> str:
        return Predictions([self])._repr_html_()


class Predictions(list[Prediction]):
    """A list that a notebook shows as a table, with a second one for any events."""

    def _repr_html_(self) -> str:
        import pandas as pd

        columns = ["machine", "score", "threshold", "verdict", "note"]
        clips = [{"clip": one.clip.name} | {key: getattr(one, key) for key in columns} for one in self]
        events = [{"clip": one.clip.name} | event._asdict() for one in self for event in one.events]
        frames = (pd.DataFrame(rows).dropna(axis=1, how="all") for rows in (clips, events) if rows)
        return as_plain_text("".join(one.to_html(index=False, border=0, na_rep="", max_rows=200) for one in frames))


def _verdict(anomalous: bool | None, cause: str | None) -> str:
    return f"no verdict: {cause}" if anomalous is None else "anomalous" if anomalous else "normal"
