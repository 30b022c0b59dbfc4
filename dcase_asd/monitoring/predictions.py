"""From the windows of one recording, or of a recorder's files that follow on, to their verdicts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from dcase_asd.monitoring.alarm_rule import AlarmRule
from dcase_asd.monitoring.events import EventFinder, Heard
from dcase_asd.monitoring.verdicts import Event, Prediction, Window
from dcase_asd.support.times import clock_time

_LOST_SHARE, _LOST_SECONDS = 0.05, 60  # more than either, and a recording cannot be called normal


@dataclass
class Tally:
    """What the verdict on one recording needs besides its events. It does not grow with the recording."""

    seconds: float = 0.0
    evidence: float | None = None  # the most that was reached
    lost: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # seconds, by cause

    def add(self, heard: Heard, evidence: float) -> None:
        window = heard.window
        if window.cause:
            self.lost[window.cause] += window.end - max(window.start, self.seconds)
        if heard.matched is not None:
            self.evidence = max(self.evidence or 0.0, evidence)
        self.seconds = window.end

    def verdict(self, blank: Prediction, rule: AlarmRule, events: Sequence[Event], is_reached: bool) -> Prediction:
        """:param is_reached: whether an event of an earlier file goes on in this one."""
        lost, anomalous = sum(self.lost.values()), bool(events) or is_reached
        cause = max(self.lost, key=self.lost.__getitem__, default=None)
        is_deaf = self.evidence is None or lost > min(_LOST_SHARE * self.seconds, _LOST_SECONDS)
        if cause and lost < self.seconds - 0.01:
            cause = f"{clock_time(lost)} of {clock_time(self.seconds)} could not be judged: {cause}"
        # Later windows can change what the evidence was: they complete an event, or show a mere step in the level.
        evidence = None if self.evidence is None else (max if anomalous else min)(self.evidence, 1.0)
        return blank._replace(
            score=None if evidence is None else rule.score_for(evidence),
            threshold=rule.score_for(1),
            anomalous=anomalous or (None if is_deaf else False),
            cause=cause if is_deaf and not anomalous else None,
            note=(cause if anomalous or not is_deaf else None) or ("an event goes on in it" if is_reached else None),
            events=tuple(with_clock(event, blank.start_time) for event in sorted(events)),
            alarms_per_day=rule.alarms_per_day,
        )


def of_single_window(blank: Prediction, heard: Heard) -> Prediction:
    window = heard.window
    events = [heard.as_event(0.0, of_level=heard.is_only_level)] if window.anomalous else []
    return blank._replace(
        score=window.score,
        threshold=window.threshold,
        anomalous=window.anomalous,
        domain=window.domain,
        cause=window.cause,
        note=window.note,
        windows=(_in_event(window, 0.0, dict.fromkeys(events, 1)),),
        events=tuple(with_clock(event, blank.start_time) for event in events),
    )


def of_series(blanks: Sequence[Prediction], heard: Sequence[Sequence[Heard]], rule: AlarmRule) -> list[Prediction]:
    """An event is listed with the file in which it begins, and makes each file that it reaches anomalous."""
    finder, tallies, starts = EventFinder(rule), [Tally() for _ in blanks], [0.0]
    for tally, own in zip(tallies, heard, strict=True):
        for one in own:
            tally.add(one, finder.add(one, starts[-1]))
        starts.append(starts[-1] + tally.seconds)
    finder.finish()
    predictions, numbers = [], {event: number for number, event in enumerate(sorted(finder.events), 1)}
    for blank, own, tally, start, end in zip(blanks, heard, tallies, starts, starts[1:], strict=False):
        near = {event: number for event, number in numbers.items() if event.start < end and event.end > start}
        events = [
            event._replace(start=round(event.start - start, 6), end=round(event.end - start, 6))
            for event in near
            if start <= event.start
        ]
        is_reached = len(near) > len(events)
        windows = tuple(_in_event(one.window, start, near) for one in own)
        predictions.append(tally.verdict(blank, rule, events, is_reached)._replace(windows=windows))
    return predictions


def with_clock(event: Event, start: datetime | None) -> Event:
    if start is None:
        return event
    return event._replace(
        start_time=start + timedelta(seconds=event.start), end_time=start + timedelta(seconds=event.end)
    )


def _in_event(window: Window, offset: float, numbers: Mapping[Event, int]) -> Window:
    inside = (one for one in numbers if one.start <= window.start + offset and window.end + offset <= one.end)
    return window._replace(event=(numbers[event], event.kind)) if (event := next(inside, None)) else window
