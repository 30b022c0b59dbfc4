"""Drawing the score over time, under a recording's spectrogram."""

import io
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dcase_asd.evaluation.explanation.picture import mark_frequencies
from dcase_asd.features.base import Array
from dcase_asd.features.channels import read_signal
from dcase_asd.features.log_mel import LogMel
from dcase_asd.monitoring.stretches import Stretch
from dcase_asd.monitoring.verdicts import Prediction
from dcase_asd.support.errors import printable
from dcase_asd.support.times import clock_time

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_TIMELINES = 8  # more recordings share one, without a spectrogram

_COLUMNS = 1000
_COLUMN_SECONDS = (0.1, 0.5)  # the least and the most sound that a column shows
_TICK_SECONDS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 43_200, 86_400, 432_000, 2_592_000)


class Overview:
    """A spectrogram of evenly spread moments. They are thinned as the recording goes on, so its size is bounded."""

    def __init__(self) -> None:
        self.step = _COLUMN_SECONDS[0]
        self.columns: dict[int, Array] = {}  # each shaped (bands,), by its time in steps

    def add(self, stretch: Stretch, channel: int) -> None:
        while stretch.end > _COLUMNS * self.step:
            self.step *= 2
            self.columns = {place // 2: column for place, column in self.columns.items() if place % 2 == 0}
        if not (stretch.segment and stretch.segment.sound):
            return
        (samples, rate), features = stretch.segment.sound, LogMel(channel=channel)
        for place in range(int(np.ceil(stretch.start / self.step)), int(np.ceil(stretch.end / self.step))):
            first = max(0, round((place * self.step - stretch.start) * rate))
            part = samples[first : first + round(min(self.step, _COLUMN_SECONDS[1]) * rate)]
            if len(part) > rate / 50:
                signal = read_signal(stretch.segment._replace(sound=(part, rate)), features)
                self.columns[place] = features.spectrogram(signal).mean(axis=0)


class _Timeline(NamedTuple):
    title: str
    predictions: Sequence[Prediction]
    starts: Sequence[float]  # of each, in seconds
    origin: datetime | None


def draw_timelines(predictions: Sequence[Prediction], overviews: Mapping[Path, Overview]) -> bytes:
    """Files with times in their names share one timeline, as do more than a few of any kind."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    timelines = _timelines(predictions)
    panels = 2 if any(one.columns for one in overviews.values()) else 1
    with rc_context({"text.parse_math": False, "font.size": 9}):  # a $ in a file's name is not a formula
        figure = Figure(figsize=(12, (1 + 2 * panels) * len(timelines)), layout="constrained")
        rows = figure.subplots(panels * len(timelines), squeeze=False).reshape(-1, panels)
        for own, timeline in zip(rows, timelines, strict=True):
            own[0].set_title(printable(timeline.title), loc="left", fontweight="bold", pad=6 if panels > 1 else 24)
            if panels > 1:
                own[0].sharex(own[1])
                _draw_sound(own[0], timeline, overviews)
            _draw_scores(own[-1], timeline)
        content = io.BytesIO()
        figure.savefig(content, format="png", dpi=100)
    return content.getvalue()


def _timelines(predictions: Sequence[Prediction]) -> list[_Timeline]:
    times, lengths = (
        [one.start_time for one in predictions if one.start_time],
        [one.windows[-1].end for one in predictions],
    )
    title = f"{len(predictions):,} files, {sum(len(one.events) for one in predictions):,} event(s)"
    if len(set(times)) == len(predictions) > 1:
        return [_Timeline(title, predictions, [(time - min(times)).total_seconds() for time in times], min(times))]
    if len(predictions) > MOST_TIMELINES:
        return [_Timeline(title, predictions, np.cumsum([0, *lengths[:-1]]).tolist(), None)]
    return [_Timeline(f"{one.clip.name}: {one.verdict}", [one], [0.0], one.start_time) for one in predictions]


def _draw_sound(axes: "Axes", timeline: _Timeline, overviews: Mapping[Path, Overview]) -> None:
    axes.tick_params(labelbottom=False)
    shown = [(overviews[one.clip], start) for one, start in zip(timeline.predictions, timeline.starts, strict=True)]
    if not (columns := [column for overview, _ in shown for column in overview.columns.values()]):
        return
    low, high = np.percentile(columns, [1, 99.9])
    for overview, start in shown:
        levels = np.full((len(columns[0]), max(overview.columns, default=0) + 1), np.nan)
        for place, column in overview.columns.items():
            levels[:, place] = column
        extent = (start, start + levels.shape[1] * overview.step, 0, len(levels))
        axes.imshow(levels, "magma", aspect="auto", origin="lower", extent=extent, vmin=low, vmax=high)
    mark_frequencies(axes, len(columns[0]))


def _draw_scores(axes: "Axes", timeline: _Timeline) -> None:
    placed = sorted(zip(timeline.starts, timeline.predictions, strict=True), key=lambda pair: pair[0])
    windows = [(start + one.start, start + one.end, one) for start, own in placed for one in own.windows]
    points: list[tuple[float, float, float]] = []  # time, score, threshold
    for start, end, one in windows:
        if points and start > points[-1][0] + (end - start) / 2:
            points.append((start, np.nan, np.nan))
        score = np.nan if one.anomalous is None or one.score is None else one.score
        points += [(max(start, points[-1][0]) if points else start, score, one.threshold), (end, score, one.threshold)]
    times, scores, thresholds = np.array(points).T
    axes.plot(times, scores, color="black", linewidth=1, label="score")
    axes.plot(times, thresholds, color="tab:orange", linestyle=":", label="threshold of a clip")
    if (first := placed[0][1]).alarms_per_day is not None and first.threshold is not None:
        axes.axhline(first.threshold, color="tab:red", linestyle="--", label="an event by itself")
    events = [(start, event) for start, own in placed for event in own.events]
    shaded = {
        (label, colour): [(start + one.start, one.end - one.start) for start, one in events if one.kind == kind]
        for kind, label, colour in (("sound", "event", "tab:red"), ("level", "other level", "tab:blue"))
    }
    shaded["no verdict", "grey"] = [(start, end - start) for start, end, one in windows if one.anomalous is None]
    for (label, colour), spans in shaded.items():
        if spans:  # the edge keeps a short one visible in a long timeline
            style = {"transform": axes.get_xaxis_transform(), "alpha": 0.25, "linewidth": 0.8}
            axes.broken_barh(spans, (0, 1), color=colour, label=label, **style)  # type: ignore[arg-type]
    _mark_times(axes, float(times.max()), timeline.origin)
    axes.set_ylabel("score")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=6, frameon=False)


def _mark_times(axes: "Axes", end: float, origin: datetime | None) -> None:
    step = next((seconds for seconds in _TICK_SECONDS if end / seconds <= 12), end / 12)
    if origin is None:
        ticks = np.arange(0, end + 1e-6, step)
        axes.set_xticks(ticks, map(clock_time, ticks))
    else:
        ticks = np.arange(-(origin - datetime.min).seconds % step, end + 1e-6, step)
        form = "%H:%M:%S" if end < 86_400 else "%Y-%m-%d\n%H:%M"
        axes.set_xticks(ticks, [(origin + timedelta(seconds=float(tick))).strftime(form) for tick in ticks])
    axes.set(xlim=(0, end), xlabel=f"time from {origin:%Y-%m-%d}" if origin else "time (hours:minutes:seconds)")
