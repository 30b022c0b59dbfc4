"""The panels of an explanation, and drawing them."""

import io
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcase_asd.data.dataset import SAMPLE_RATE
from dcase_asd.features.mel import mel_edges
from dcase_asd.support.errors import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TICKS_HZ = (250, 500, 1000, 2000, 4000, 7000, 12_000, 20_000, 40_000)
_TITLE_LETTERS = 56  # that fit above one spectrogram


class Box(NamedTuple):
    """In frames and mel bands."""

    frame: float
    band: float
    frames: float
    bands: float


class Spectrogram(NamedTuple):
    title: str
    values: NDArray[Any]  # (frames, bands)
    seconds_per_frame: float
    unit: str = "dB"
    boxes: Sequence[Box] = ()
    heat: NDArray[Any] | None = None  # (time, frequency), drawn over the spectrogram
    heat_box: Box | None = None  # what it covers
    heat_unit: str = ""
    top_hz: int = SAMPLE_RATE // 2  # of its mel bands, which are made for 16 kHz and stretch with the rate
    rate: int = SAMPLE_RATE


class Grid(NamedTuple):
    title: str
    values: NDArray[Any]  # (rows, columns)
    rows: Sequence[str]
    captions: Sequence[Sequence[str]]  # under each value


Panel = Spectrogram | Grid


def draw(title: str, panels: Sequence[Panel]) -> bytes:
    """A PNG with the spectrograms two abreast, on one scale of decibels, and any grid below them."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    spectrograms = [number for number, panel in enumerate(panels) if isinstance(panel, Spectrogram)]
    rows = [(spectrograms[first : first + 2] * 2)[:2] for first in range(0, len(spectrograms), 2)]
    rows += [[number, number] for number, panel in enumerate(panels) if isinstance(panel, Grid)]
    levels = [p.values.ravel() for p in panels if isinstance(p, Spectrogram) and p.unit == "dB"]
    low, high = np.percentile(np.concatenate(levels), [1, 99.9])
    with rc_context({"text.parse_math": False, "font.size": 9}):  # a $ in a file's name is not a formula
        figure = Figure(figsize=(12, 3.3 * len(rows) + 0.5), layout="constrained")
        figure.suptitle(printable(title), fontweight="bold")
        for number, axes in figure.subplot_mosaic(rows).items():  # type: ignore[arg-type]
            panel = panels[int(number)]
            letters = _TITLE_LETTERS * (2 if isinstance(panel, Grid) else 1)
            axes.set_title(textwrap.fill(printable(panel.title), letters), loc="left")
            if isinstance(panel, Grid):
                _draw_grid(axes, panel)
            else:
                _draw_spectrogram(axes, panel, (low, high) if panel.unit == "dB" else None)
        content = io.BytesIO()
        figure.savefig(content, format="png", dpi=100)
    return content.getvalue()


def _draw_spectrogram(axes: "Axes", panel: Spectrogram, scale: tuple[float, float] | None) -> None:
    from matplotlib.patches import Rectangle

    def extent(box: Box) -> tuple[float, float, float, float]:
        start, end = box.frame * panel.seconds_per_frame, (box.frame + box.frames) * panel.seconds_per_frame
        return start, end, box.band, box.band + box.bands

    whole = extent(Box(0, 0, *panel.values.shape))
    low, high = scale or (0, np.percentile(panel.values, 99.5))
    palette = "gray" if panel.heat is not None else "magma" if scale else "viridis"
    image = axes.imshow(panel.values.T, palette, aspect="auto", origin="lower", extent=whole, vmin=low, vmax=high)
    if panel.heat is not None:
        area = extent(panel.heat_box) if panel.heat_box else whole
        image = axes.imshow(
            panel.heat.T, "coolwarm", aspect="auto", origin="lower", extent=area, alpha=0.55, interpolation="bilinear"
        )
    axes.figure.colorbar(image, ax=axes, label=panel.heat_unit or panel.unit, pad=0.01)
    for left, right, bottom, top in map(extent, panel.boxes):
        axes.add_patch(Rectangle((left, bottom), right - left, top - bottom, fill=False, color="lime", linewidth=1.8))
    axes.set(xlim=whole[:2], ylim=whole[2:], xlabel="seconds")
    mark_frequencies(axes, panel.values.shape[1], panel.top_hz, panel.rate)


def mark_frequencies(axes: "Axes", bands: int, top_hz: int = SAMPLE_RATE // 2, rate: int = SAMPLE_RATE) -> None:
    ticks = [hertz for hertz in _TICKS_HZ if rate / 100 < hertz < rate / 2]
    axes.set_yticks(band_of(ticks, bands, top_hz, rate), [f"{hertz / 1000:g}" for hertz in ticks])
    axes.set_ylabel("kHz")


def _draw_grid(axes: "Axes", panel: Grid) -> None:
    low = panel.values.min()
    axes.imshow(panel.values, "Oranges", aspect="auto", vmin=low, vmax=low + 1.5 * (np.ptp(panel.values) or 1))
    for (row, column), value in np.ndenumerate(panel.values):
        axes.text(column, row, f"{value:.3g}\n{panel.captions[row][column]}", ha="center", va="center")
    axes.set_yticks(range(len(panel.rows)), panel.rows)
    axes.set_xticks([])


def band_of(
    hertz: Sequence[float], bands: int, top_hz: int = SAMPLE_RATE // 2, rate: int = SAMPLE_RATE
) -> NDArray[np.float64]:
    """The height of each frequency in a mel spectrogram."""
    return np.interp(hertz, mel_edges(bands, top_hz) * rate / SAMPLE_RATE, np.arange(bands + 2) - 0.5).clip(0, bands)
