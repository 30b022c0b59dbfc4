"""A table as it is shown, and the way that its figures are written."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import pandas as pd

from dcase_asd.evaluation.records import Lead

Item = TypeVar("Item")

CORRECTION = "Clear means p < 0.05, paired, with the seeds counted, after Holm's correction for the number of systems."


class TextTable(NamedTuple):
    title: str
    cells: pd.DataFrame  # of text, as it is shown
    name_column: str  # holds names; the others hold figures
    published_rows: int = 0  # how many of the last rows are other people's figures
    marked: frozenset[tuple[int, str]] = frozenset()  # the row and the column of each cell that stands out

    def escaped(self, escape: Callable[[str], str], bold: str) -> pd.DataFrame:
        """:param bold: the markup of a marked cell, with %s in place of its text."""
        cells = self.cells.map(escape)
        for row, column in self.marked:
            cells.loc[row, column] = bold % cells.loc[row, column]
        return cells.rename(columns=escape)


def one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def percent(value: float | None, digits: int = 1) -> str:
    return "" if value is None or pd.isna(value) else f"{100 * value:z.{digits}f}"


def score_text(score: float | None, spread: float | None, digits: int = 2) -> str:
    return percent(score, digits) if pd.isna(spread) else f"{percent(score, digits)} ±{percent(spread)}"


def lead_cells(lead: Lead) -> dict[str, str]:
    cells = {"Lead": lead_text(lead), "95 % interval": f"{percent(lead.interval.low)} to {percent(lead.interval.high)}"}
    if lead.p_value is None or lead.corrected_p_value is None:
        return cells
    return cells | {"p": _p_value(lead.p_value), "Corrected p": _p_value(lead.corrected_p_value)}


def lead_text(lead: Lead, digits: int = 1) -> str:
    return f"{percent(lead.difference, digits)} {'clear' if lead.significant else 'noise'}"


def _p_value(value: float) -> str:
    return f"{value:.3f}" if value >= 0.001 else "<0.001"


def in_pages(columns: Sequence[Item], most: int) -> list[Sequence[Item]]:
    """Of about equal width."""
    width = math.ceil(len(columns) / math.ceil(len(columns) / most))
    return [columns[start : start + width] for start in range(0, len(columns), width)]
