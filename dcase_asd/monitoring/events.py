"""From windows to events. Evidence adds up over time (Page's cumulative sum), in memory that does not grow."""

from dataclasses import dataclass, field
from typing import NamedTuple

from dcase_asd.monitoring.alarm_rule import AlarmRule
from dcase_asd.monitoring.usual_sound import Level
from dcase_asd.monitoring.verdicts import Event, Window

_LEVEL_SLACK, _LEVEL_LIMIT = 2.0, 3.0  # dB: what is mere drift, and the sum of the rest that is an event
_MINOR_SHARE = 1 / 3  # of an event's evidence. Less may be chance


def is_clearly_off(level: Level) -> bool:
    return level.beyond > _LEVEL_SLACK


class Heard(NamedTuple):
    """A window, and what it says once its level is told apart from its sound."""

    window: Window
    matched: float | None = None  # its score at the gain that makes it most normal; None if it was not judged
    level: Level | None = None
    lift: float = 0.0  # of its domain's threshold over the source domain's

    @property
    def is_only_level(self) -> bool:
        return bool(self.window.anomalous) and self.matched is not None and self.matched <= self.window.threshold

    def as_event(self, offset: float, *, of_level: bool) -> Event:
        start, end, score = self.window[:3]
        assert score is not None
        if of_level and self.level:
            return Event(start + offset, end + offset, score, "level", self.level.channel, self.level.decibels)
        return Event(start + offset, end + offset, score, "sound", self.window.channel)


@dataclass
class _Sum:
    """An event begins when it passes 1, and is over when it has fallen to 0."""

    total: float = 0.0
    last: float = 0.0  # the last window's evidence
    is_certain: bool = False
    span: tuple[float, float] | None = None
    strongest: dict[str, tuple[float, Event]] = field(default_factory=dict)  # a window of each kind, with its evidence
    by_kind: dict[str, float] = field(default_factory=lambda: {"sound": 0.0, "level": 0.0})

    @property
    def event(self) -> Event | None:
        if not (self.is_certain and self.span):
            return None
        is_far = self.strongest.get("sound", (0,))[0] >= 1
        kind = "sound" if is_far or self.by_kind["sound"] > _MINOR_SHARE * sum(self.by_kind.values()) else "level"
        return self.strongest[kind][1]._replace(start=self.span[0], end=self.span[1])

    def add(self, evidence: float, share: float, part: Event) -> None:
        """:param share: of the window that the one before it did not cover."""
        before, peak = self.total, max((own for own, _ in self.strongest.values()), default=0.0)
        step = share * evidence if share > 0.5 else max(0.0, evidence - max(0.0, self.last))  # nothing counts twice
        # The cap lets an event end soon after its sound.
        self.total, self.last = max(0.0, min(before, 1.0) + step, evidence), evidence
        if evidence <= 0:
            return
        if self.span is None or (not self.is_certain and before < _MINOR_SHARE * evidence):
            self.span = part.start, part.end
        elif self.total > 1 and (not self.is_certain or evidence > min(1.0, _MINOR_SHARE * peak)):
            self.span = self.span[0], part.end
        self.is_certain |= self.total > 1
        self.by_kind[part.kind] += min(evidence, 1.0)
        self.strongest[part.kind] = max(self.strongest.get(part.kind, (0.0, part)), (evidence, part))


@dataclass
class EventFinder:
    """One sum is of the scores, and one of the level. So a fault still shows while the level is off."""

    rule: AlarmRule
    events: list[Event] = field(default_factory=list)  # those that are over
    _scores: _Sum = field(default_factory=_Sum)
    _level: _Sum = field(default_factory=_Sum)
    _end: float = 0.0
    _decibels: float = 0.0  # of the last window,
    _decibels_before: float = 0.0  # and of the one before those whose scores are being summed

    @property
    def ongoing(self) -> list[Event]:
        return [event for one in (self._scores, self._level) if (event := one.event)]

    def add(self, heard: Heard, offset: float = 0.0) -> float:
        """Returns the evidence so far; above 1 is an event.

        :param offset: the seconds at which the window's file begins.
        """
        window, matched, level, lift = heard
        start, end = window.start + offset, window.end + offset
        if matched is None or window.score is None:
            if end - start >= self.rule.window_seconds:
                self.finish()
            return 0.0
        share, self._end = min(1.0, max(0.0, end - self._end) / (end - start or 1)), end
        decibels, off = (level.decibels, level.beyond) if level else (0.0, 0.0)
        is_apart = off > _LEVEL_SLACK or self._level.is_certain  # and left to its own sum
        evidence, as_heard = (float(self.rule.evidence(score - lift)) for score in (matched, window.score))
        if not is_apart:  # a level that is new, but hardly so, may be drift, and counts for no more than its size
            evidence = max(evidence, min(as_heard, (abs(decibels) - _LEVEL_SLACK) / _LEVEL_LIMIT) if off else as_heard)
        if evidence < 1 and self._is_only_a_step(start, decibels):
            self._scores = _Sum()
        self._decibels_before = self._decibels_before if self._scores.span else self._decibels
        self._decibels = decibels
        self._scores.add(evidence, share, heard.as_event(offset, of_level=heard.is_only_level and not is_apart))
        if self._scores.is_certain and evidence > 0:
            off = 0.0  # a loud fault is no second event
        elif self._level.is_certain and heard.is_only_level:
            off = abs(decibels)
        self._level.add((off - _LEVEL_SLACK) / _LEVEL_LIMIT, share, heard.as_event(offset, of_level=True))
        self._scores, self._level = (one if one.total else self._closed(one) for one in (self._scores, self._level))
        return max(self._scores.total, self._level.total)

    def finish(self) -> None:
        self._scores, self._level = self._closed(self._scores), self._closed(self._level)

    def _closed(self, one: _Sum) -> _Sum:
        if event := one.event:
            self.events.append(event)
        return _Sum()

    def _is_only_a_step(self, now: float, decibels: float) -> bool:
        """The one window in which the level changes for good is unlike any other, at whatever gain."""
        first, last = self._scores.span or (0.0, -1.0)
        is_last_window = last - first < 1.5 * self.rule.window_seconds and last >= now - 1e-6
        return is_last_window and abs(decibels - self._decibels_before) > _LEVEL_SLACK + _LEVEL_LIMIT
