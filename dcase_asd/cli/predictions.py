"""What `predict` prints."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import typer

from dcase_asd.cli.console import say
from dcase_asd.monitoring.alarm_rule import rate_in_words
from dcase_asd.monitoring.verdicts import Event, Prediction, Window
from dcase_asd.support.errors import printable
from dcase_asd.support.times import clock_time


@dataclass
class LivePrinter:
    """For a stream: a line as soon as there is news."""

    as_json: bool
    every_window: bool
    _is_judged: bool = True

    def window(self, window: Window) -> None:
        is_judged = window.anomalous is not None
        if self.every_window or is_judged != self._is_judged:
            line = _row(window, f"{clock_time(window.start)} to {clock_time(window.end)}")
            typer.echo(_json({"window": _window_as_json(window)}) if self.as_json else printable(line))
        self._is_judged = is_judged

    def event(self, event: Event, is_over: bool) -> None:
        line = _event_line(event, is_over=is_over).lstrip()
        typer.echo(_json({"event": event._asdict() | {"over": is_over}}) if self.as_json else line)


def print_json(predictions: Sequence[Prediction], *, one_line: bool) -> None:
    clips = [
        one._asdict()
        | {
            "clip": str(one.clip),
            "verdict": one.verdict,
            "windows": list(map(_window_as_json, one.windows)),
            "events": [event._asdict() for event in one.events],
        }
        for one in predictions
    ]
    typer.echo(_json({"clips": clips}, None if one_line else 2))


def print_predictions(predictions: Sequence[Prediction], *, every_window: bool = False) -> None:
    scored = [one for one in predictions if not one.failed]
    if scored:
        say(f"{'Verdict':10}  {'Score':>12}  {'Threshold':>12}  Clip", "bold")
    for one in scored:
        _print_row(one, str(one.clip))
        if one.alarms_per_day is not None:
            for window in one.windows if every_window else ():
                _print_row(window, f"  {clock_time(window.start)} to {clock_time(window.end)}")
        for event in one.events:
            if one.alarms_per_day is not None or event.kind == "level" or event.channel:
                say(_event_line(event))


def print_alarm_rate(predictions: Sequence[Prediction], wanted: float) -> None:
    if rates := [one.alarms_per_day for one in predictions if one.alarms_per_day is not None]:
        advice = f" For {wanted:g} a day, train on more sound." if max(rates) > wanted else ""
        say(f"By the held-out sound, a healthy machine raises {rate_in_words(max(rates))}.{advice}")


def _event_line(event: Event, *, is_over: bool = True) -> str:
    start, end = clock_time(event.start), clock_time(event.end)
    if event.start_time and event.end_time:
        start, end = f"{event.start_time:%Y-%m-%d %H:%M:%S}", f"{event.end_time:%H:%M:%S}"
    what = event.kind if event.decibels is None else f"{event.kind} {event.decibels:+.1f} dB"
    when = f"{start} to {end}" if is_over else f"from {start} on"
    return f"{'  event':10}  {event.score:12.6g}{'':18}{when}: {what}, channel {event.channel}"


def _row(row: Prediction | Window, title: str) -> str:
    score = "-" if row.score is None else f"{row.score:.6g}"
    line = f"{row.verdict.partition(':')[0]:10}  {score:>12}  {row.threshold:12.6g}  {title}"
    return f"{line} ({remark})" if (remark := row.cause or row.note) else line


def _print_row(row: Prediction | Window, title: str) -> None:
    say(_row(row, title), {True: "red", False: None, None: "yellow"}[row.anomalous])


def _window_as_json(window: Window) -> dict[str, object]:
    return window._asdict() | {"verdict": window.verdict, "event": window.event and window.event[0]}


def _json(values: object, indent: int | None = None) -> str:
    return json.dumps(values, indent=indent, default=datetime.isoformat)
