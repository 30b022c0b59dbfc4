"""The geometry of the page's charts. The template draws them as SVG, where names are escaped like all other text."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dcase_asd.challenge.metrics import MAX_FALSE_POSITIVE_RATE, Floats, roc_curve
from dcase_asd.evaluation.records import LabelledScores
from dcase_asd.training.settings import Epoch

_MOST_POINTS = 400  # in one line or row of dots; more cannot be told apart
_ROW_HEIGHT = 22


class Axis(NamedTuple):
    """Maps values to pixels: `low` to 0 and `high` to `length`."""

    label: str
    low: float
    high: float
    length: int

    def place(self, values: ArrayLike) -> Floats:
        share = (np.asarray(values, dtype=np.float64) - self.low) / (self.high - self.low)
        return np.round(share.clip(0, 1) * self.length, 1)

    def ticks(self) -> list[tuple[float, str]]:
        """A few round values, as (pixel, text)."""
        rough = (self.high - self.low) / 5
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
        values = [count * step for count in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]
        return [(float(self.place(value)), f"{value:g}") for value in values]


class Mark(NamedTuple):
    style: str  # CSS classes
    name: str  # shown on hovering
    path: str  # SVG path data, with y upwards


class Chart(NamedTuple):
    title: str
    x: Axis
    height: int
    y_label: str
    y_ticks: list[tuple[float, str]]
    marks: list[Mark]


def roc_chart(title: str, systems: Mapping[int, tuple[str, LabelledScores]]) -> Chart:
    """One section's curves. `systems` holds each name and its scores under its place on the leaderboard."""
    x, y = Axis("false alarms, %", 0, 100, 190), Axis("faults found, %", 0, 100, 190)
    limit = 100 * MAX_FALSE_POSITIVE_RATE
    marks = [
        Mark("band", "the range of the pAUC", _line(x.place([0, limit, limit, 0]), y.place([0, 0, 100, 100]))),
        Mark("chance", "chance", _line(x.place([0, 100]), y.place([0, 100]))),
    ]
    for place, (name, clips) in reversed(list(systems.items())):  # the best one is drawn on top
        false_alarms, hits = (_thinned(100 * rate) for rate in roc_curve(clips.anomalous, clips.scores))
        marks.append(Mark(f"line system-{place}", name, _line(x.place(false_alarms), y.place(hits))))
    return Chart(title, x, y.length, y.label, y.ticks(), marks)


def distribution_chart(title: str, files: Sequence[LabelledScores], threshold: float | None, width: int) -> Chart:
    """A row of dots for each domain and label of one section. Far outliers are drawn at the edge."""
    rows = [
        (domain or "", label, np.sort(clips.scores[inside & (clips.anomalous == (label == "anomalous"))]))
        for clips in files
        for domain, inside in clips.domains.items()
        for label in ("normal", "anomalous")
    ]
    scores = np.concatenate([values for *_, values in rows])
    first, third = np.quantile(scores, [0.25, 0.75])
    reach = 3 * (third - first) or np.inf
    shown = [max(scores.min(), first - reach), min(scores.max(), third + reach)]
    x = _axis_around("score", shown if threshold is None else [*shown, threshold], width)
    height = _ROW_HEIGHT * len(rows)
    ticks, marks = [], []
    for position, (domain, label, values) in enumerate(rows):
        middle, name = height - _ROW_HEIGHT * (position + 0.5), f"{domain} {label}".strip()
        # Multiples of the golden ratio spread neighbouring dots evenly over the row's height.
        dots = (
            f"M{at:g} {middle + 14 * (i * 0.618 % 1 - 0.5):.1f}h0" for i, at in enumerate(x.place(_thinned(values)))
        )
        ticks.append((middle, name))
        marks.append(Mark(f"dots {label}", f"{name}: {len(values)} clips", "".join(dots)))
    if threshold is not None:
        marks.append(Mark("threshold", f"threshold {threshold:.4g}", f"M{x.place(threshold):g} 0v{height}"))
    return Chart(title, x, height, "", ticks, marks)


def learning_chart(title: str, history: Sequence[Epoch]) -> Chart:
    losses = {
        "training": np.array([epoch.training_loss for epoch in history]),
        "validation": np.array([epoch.validation_loss for epoch in history]),
    }
    x, y = Axis("epoch", 0, max(len(history), 5), 190), _axis_around("loss", np.concatenate([*losses.values()]), 110)
    epochs = _thinned(x.place(np.arange(1, len(history) + 1)))
    marks = [Mark(f"line {name}", name, _line(epochs, _thinned(y.place(loss)))) for name, loss in losses.items()]
    return Chart(title, x, y.length, y.label, y.ticks(), marks)


def _axis_around(label: str, values: ArrayLike, length: int) -> Axis:
    low, high = float(np.min(values)), float(np.max(values))
    margin = max((high - low) / 25, abs(high) * 1e-6, 1e-30) if high > low else abs(high) / 10 or 1
    return Axis(label, low - margin, high + margin, length)


def _thinned(values: Floats) -> Floats:
    """Evenly spaced ones, the first and the last included."""
    return values[np.linspace(0, len(values) - 1, min(len(values), _MOST_POINTS)).round().astype(int)]


def _line(xs: Floats, ys: Floats) -> str:
    return "M" + "L".join(f"{x:g} {y:g}" for x, y in zip(xs, ys, strict=True)) + "h0"  # a lone point shows as a dot
