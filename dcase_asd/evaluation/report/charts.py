"""The geometry of the page's charts. The template draws them as SVG, where names are escaped like all other text."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcase_asd.challenge.editions import Domain
from dcase_asd.challenge.metrics import MAX_FALSE_POSITIVE_RATE, Floats, roc_curve
from dcase_asd.evaluation.records import LabelledScores
from dcase_asd.evaluation.report.axes import Axis, LogAxis, Ticks, text_width
from dcase_asd.evaluation.report.judged import JudgedFile
from dcase_asd.networks.training.settings import Epoch

_MOST_POINTS = 400  # in one line, row of dots or map; more cannot be told apart
_ROW_HEIGHT = 22
_RADIUS, _RIM = 4.0, 2.5  # of an operating point, and what must show of it around those that lie on top


class Mark(NamedTuple):
    style: str  # CSS classes
    name: str  # shown on hovering
    path: str  # SVG path data, with y upwards


class Chart(NamedTuple):
    """None is wider than a phone's screen."""

    title: str
    x: Axis
    height: int
    y_label: str
    y_ticks: Ticks
    marks: list[Mark]
    left: int = 46  # the room for the y axis


class _Row(NamedTuple):
    """Clips of one domain and label that were judged by the same threshold. Rows are drawn in this tuple's order."""

    lacks_verdict: bool
    judged_as: str  # the domain whose threshold it was; empty if there is only one
    domain: str
    anomalous: bool
    threshold: float | None

    @property
    def name(self) -> str:
        if self.lacks_verdict:
            return f"{_label(self.anomalous)}, no verdict"
        star = "" if self.judged_as in ("", self.domain) else "*"
        return f"{self.domain} {_label(self.anomalous)}{star}".strip()


def roc_chart(title: str, systems: Mapping[int, tuple[str, LabelledScores]]) -> Chart:
    """One section's curves. `systems` holds each name and its scores under its place on the leaderboard."""
    x, y = Axis("false alarms, %", 0, 100, 160), Axis("faults found, %", 0, 100, 160)
    limit = 100 * MAX_FALSE_POSITIVE_RATE
    marks = [
        Mark("band", "the range of the pAUC", _line(x.place([0, limit, limit, 0]), y.place([0, 0, 100, 100]))),
        Mark("chance", "chance", _line(x.place([0, 100]), y.place([0, 100]))),
    ]
    points = []
    for place, (name, clips) in reversed(list(systems.items())):  # the best one is drawn on top
        false_alarms, hits = (thinned(100 * rate) for rate in roc_curve(clips.anomalous, clips.scores))
        marks.append(Mark(f"line system-{place}", name, _line(x.place(false_alarms), y.place(hits))))
        if clips.decisions is not None:
            rate, recall = (100 * clips.decisions[chosen].mean() for chosen in (~clips.anomalous, clips.anomalous))
            text = f"{name}: {rate:.1f} % false alarms, {recall:.1f} % of the faults found"
            points.append((f"operating-point system-{place}", text, complex(x.place(rate), y.place(recall))))
    radii = _radii_that_show([centre for *_, centre in points])
    marks += [Mark(style, text, _disc(at, radius)) for (style, text, at), radius in zip(points, radii, strict=True)]
    return Chart(title, x, y.length, y.label, y.ticks(upright=True), marks)


def distribution_chart(title: str, files: Sequence[JudgedFile]) -> Chart:
    """Rows of dots for one section, each crossed by its own threshold. Far outliers are drawn at the edge."""
    rows: dict[_Row, list[float]] = {}
    for file in files:
        for clip, score in enumerate(file.clips.scores.tolist()):
            rows.setdefault(_row_of(file, clip), []).append(score)
    scores = np.concatenate([file.clips.scores for file in files])
    first, third = np.quantile(scores, [0.25, 0.75])
    reach = 3 * (third - first) or np.inf
    shown = [max(scores.min(), first - reach), min(scores.max(), third + reach)]
    x = Axis.around("score", [*shown, *(row.threshold for row in rows if row.threshold is not None)], 200)
    height = _ROW_HEIGHT * len(rows)
    ticks, marks = [], []
    for position, row in enumerate(sorted(rows, key=lambda row: row[:-1])):
        middle, places = height - _ROW_HEIGHT * (position + 0.5), x.place(thinned(np.sort(rows[row])))
        # Multiples of the golden ratio spread neighbouring dots evenly over the row's height.
        heights = middle + 14 * (np.arange(len(places)) * 0.618 % 1 - 0.5)
        ticks.append((middle, row.name))
        marks.append(
            Mark(f"dots {_label(row.anomalous)}", f"{row.name}: {len(rows[row])} clips", _dots(places, heights))
        )
        if row.threshold is not None:
            name = f"{row.judged_as} threshold {row.threshold:.7g}".strip()
            marks.append(Mark("threshold", name, f"M{x.place(row.threshold):g} {middle - 11:g}v{_ROW_HEIGHT}"))
    return Chart(title, x, height, "", ticks, marks, left=124)


def map_chart(title: str, points: Floats, kinds: Sequence[tuple[Domain | None, bool]], shares: Floats) -> Chart:
    """`points` is shaped (clips, 2). `kinds` are the clips' domains and labels, and `shares` the axes' variance."""
    x = Axis.around(f"first component, {100 * shares[0]:.0f} % of the variance", points[:, 0], 260)
    y = Axis.around(f"second, {100 * shares[1]:.0f} %", points[:, 1], 176)
    marks = []
    for domain, anomalous in sorted(set(kinds), key=str):
        own, label = points[[kind == (domain, anomalous) for kind in kinds]], _label(anomalous)
        xs, ys = x.place(own[:, 0]), y.place(own[:, 1])
        style, path = ("crosses", _crosses(xs, ys)) if domain == "target" else ("dots", _dots(xs, ys))
        marks.append(Mark(f"{style} {label}", f"{domain or ''} {label}: {len(own)} clips".strip(), path))
    return _with_y_axis(title, x, y, marks)


def learning_chart(title: str, history: Sequence[Epoch]) -> Chart:
    losses = {
        "training": np.array([epoch.training_loss for epoch in history]),
        "validation": np.array([epoch.validation_loss for epoch in history]),
    }
    values = np.concatenate([*losses.values()])
    x = Axis("epoch", 0, max(len(history), 5), 150)
    y = LogAxis.around("loss, log scale", values, 110) if values.min() > 0 else Axis.around("loss", values, 110)
    epochs = thinned(x.place(np.arange(1, len(history) + 1)))
    marks = [Mark(f"line {name}", name, _line(epochs, thinned(y.place(loss)))) for name, loss in losses.items()]
    return _with_y_axis(title, x, y, marks)


def thinned(values: NDArray[Any]) -> NDArray[Any]:
    """Evenly spaced ones, the first and the last included."""
    return values[np.linspace(0, len(values) - 1, min(len(values), _MOST_POINTS)).round().astype(int)]


def _with_y_axis(title: str, x: Axis, y: Axis, marks: list[Mark]) -> Chart:
    ticks = y.ticks(upright=True)
    return Chart(
        title, x, y.length, y.label, ticks, marks, left=max(46, 22 + max(text_width(text) for _, text in ticks))
    )


def _radii_that_show(centres: Sequence[complex]) -> list[float]:
    """For discs in the order of drawing. Each is large enough to show beyond all that are drawn over it."""
    radii: list[float] = []
    for centre in reversed(centres):
        on_top = zip(reversed(centres), radii, strict=False)
        radii.append(max([_RADIUS, *(radius + _RIM for other, radius in on_top if abs(other - centre) < radius)]))
    return radii[::-1]


def _disc(centre: complex, radius: float) -> str:
    half = f"a{radius:g} {radius:g} 0 1 0"
    return f"M{centre.real:g} {centre.imag:g}m-{radius:g} 0{half} {2 * radius:g} 0{half} -{2 * radius:g} 0"


def _row_of(file: JudgedFile, clip: int) -> _Row:
    return _Row(
        lacks_verdict=file.clips.names[clip] in file.no_verdict,
        judged_as=file.threshold_domain(clip) or "",
        domain=file.domain(clip) or "",
        anomalous=bool(file.clips.anomalous[clip]),
        threshold=file.threshold_value(clip),
    )


def _label(anomalous: bool) -> str:
    return "anomalous" if anomalous else "normal"


def _line(xs: Floats, ys: Floats) -> str:
    return "M" + "L".join(f"{x:g} {y:g}" for x, y in zip(xs, ys, strict=True)) + "h0"  # a lone point shows as a dot


def _dots(xs: Floats, ys: Floats) -> str:
    return "".join(f"M{x:g} {y:.1f}h0" for x, y in zip(xs, ys, strict=True))


def _crosses(xs: Floats, ys: Floats) -> str:
    return "".join(f"M{x:g} {y:g}m-3 0h6m-3 -3v6" for x, y in zip(xs, ys, strict=True))
