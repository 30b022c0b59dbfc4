"""Drawing the score over time, under a recording's spectrogram."""

import io
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from dcase_asd.data.dataset import Segment
from dcase_asd.evaluation.explanation.picture import mark_frequencies
from dcase_asd.features.base import Array
from dcase_asd.features.extraction import extract
from dcase_asd.features.log_mel import LogMel
from dcase_asd.monitoring.recordings import Recording
from dcase_asd.monitoring.verdicts import Prediction
from dcase_asd.support.errors import printable
from dcase_asd.support.progress import SILENT
from dcase_asd.support.times import clock_time

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_RECORDINGS = 8

_COLUMNS = 1000
_COLUMN_SECONDS = (0.1, 1.0)  # the least and the most sound that a column shows
_TICK_SECONDS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 43_200, 86_400, 432_000)


def overview(recording: Recording, channel: int) -> Array:
    """A spectrogram from evenly spread stretches, shaped (columns, bands). Its size is the same for any length."""
    assert recording.format
    rate, _, samples = recording.format
    length = min(samples, round(rate * float(np.clip(recording.seconds / _COLUMNS, *_COLUMN_SECONDS))))
    starts = np.linspace(0, samples - length, min(_COLUMNS, samples // length)).astype(int).tolist()
    segments = [Segment(recording.path, "", start, start + length) for start in starts]
    return np.array([matrix.mean(axis=0) for matrix in extract(LogMel(channel=channel), segments, "cpu", SILENT)])


def draw_timelines(predictions: Sequence[Prediction], overviews: Sequence[Array]) -> bytes:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context({"text.parse_math": False, "font.size": 9}):  # a $ in a file's name is not a formula
        figure = Figure(figsize=(12, 5 * len(predictions)), layout="constrained")
        rows = figure.subplots(2 * len(predictions))
        for above, below, prediction, levels in zip(rows[::2], rows[1::2], predictions, overviews, strict=True):
            above.sharex(below)
            above.tick_params(labelbottom=False)
            above.set_title(printable(f"{prediction.clip.name}: {prediction.verdict}"), loc="left", fontweight="bold")
            low, high = np.percentile(levels, [1, 99.9])
            extent = (0, prediction.windows[-1].end, 0, levels.shape[1])
            above.imshow(levels.T, "magma", aspect="auto", origin="lower", extent=extent, vmin=low, vmax=high)
            mark_frequencies(above, levels.shape[1])
            _draw_scores(below, prediction)
        content = io.BytesIO()
        figure.savefig(content, format="png", dpi=100)
    return content.getvalue()


def _draw_scores(axes: "Axes", prediction: Prediction) -> None:
    windows = prediction.windows
    edges = [0, *(window.end for window in windows)]
    scores = np.array([np.nan if window.anomalous is None else window.score for window in windows])
    axes.stairs(scores, edges, baseline=None, color="black", label="score")
    thresholds = [window.threshold for window in windows]
    axes.stairs(thresholds, edges, baseline=None, color="tab:orange", linestyle=":", label="threshold of a window")
    if len(windows) > 1 and prediction.threshold is not None:
        axes.axhline(prediction.threshold, color="tab:red", linestyle="--", label="threshold of an event")
    shaded = {
        ("event", "tab:red"): [(event.start, event.end - event.start) for event in prediction.events],
        ("no verdict", "grey"): [(one.start, one.end - one.start) for one in windows if one.anomalous is None],
    }
    for (label, colour), spans in shaded.items():
        if spans:
            style = {"transform": axes.get_xaxis_transform(), "alpha": 0.2}
            axes.broken_barh(spans, (0, 1), facecolor=colour, label=label, **style)  # type: ignore[arg-type]
    step = next(seconds for seconds in _TICK_SECONDS if edges[-1] / seconds <= 12)
    ticks = np.arange(0, edges[-1] + 1e-6, step)
    axes.set_xticks(ticks, map(clock_time, ticks))
    axes.set(xlim=(0, edges[-1]), xlabel="time (hours:minutes:seconds)", ylabel="score")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=5, frameon=False)
