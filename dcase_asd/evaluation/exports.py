"""A leaderboard as JSON, CSV, Markdown or LaTeX. Names stay text in each."""

import re
from collections.abc import Callable
from os import PathLike
from pathlib import Path

import pandas as pd

from dcase_asd.challenge.csv_text import safe_text
from dcase_asd.evaluation.as_json import as_json
from dcase_asd.evaluation.records import Leaderboard
from dcase_asd.evaluation.tables import (
    TextTable,
    comparison_tables,
    decision_tables,
    footnotes,
    lead_tables,
    leaderboard_frame,
    machine_tables,
    ranking_table,
)
from dcase_asd.support.errors import UserError
from dcase_asd.support.files import write_atomically

_LATEX = {character: "\\" + character for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # at the start of a row, these two would be read as arguments of the \\ before them
    "*": "{*}",
    "±": r"$\pm$",
    "\N{EN DASH}": "--",
}


def as_csv(board: Leaderboard, by_machine: bool = False) -> bytes:
    """Fractions at full precision. `by_machine` adds a row for each system and machine type."""
    return frame_csv(leaderboard_frame(board, by_machine))


def frame_csv(frame: pd.DataFrame) -> bytes:
    """A spreadsheet cannot take any of its text for a formula."""
    safe = frame.copy()
    for column in frame.select_dtypes(["object", "string"]):
        safe[column] = frame[column].map(safe_text, na_action="ignore")
    content = safe.to_csv(index=False, lineterminator="\n")
    return content.encode(errors="surrogateescape")


def as_markdown(board: Leaderboard, by_machine: bool = False) -> str:
    notes = "\n".join(f"- {markdown_text(note)}" for note in footnotes(board))
    return "\n\n".join([*map(_markdown_table, _tables(board, by_machine)), notes]) + "\n"


def as_latex(board: Leaderboard, by_machine: bool = False) -> str:
    """Floating tables that need the booktabs package."""
    first, *others = _tables(board, by_machine)
    captioned = first._replace(title=" ".join([f"{first.title}.", *footnotes(board)]))
    return "\n".join(map(_latex_table, [captioned, *others]))


_FORMATS: dict[str, Callable[[Leaderboard, bool], bytes | str]] = {
    ".csv": as_csv,
    ".md": as_markdown,
    ".tex": as_latex,
    ".json": lambda board, _: as_json(board),
}


def export(board: Leaderboard, path: str | PathLike[str], by_machine: bool = False) -> None:
    """Write the format that the file's extension names."""
    path = Path(path)
    if path.suffix.lower() not in _FORMATS:
        raise UserError(f"Cannot tell the format of {path}. End its name with one of {', '.join(_FORMATS)}.")
    write_atomically(path, _FORMATS[path.suffix.lower()](board, by_machine))


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", _one_line(text))


def latex_text(text: object) -> str:
    return _one_line(str(text)).translate(str.maketrans(_LATEX))


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _tables(board: Leaderboard, by_machine: bool) -> list[TextTable]:
    tables = [ranking_table(board), *lead_tables(board), *decision_tables(board)]
    return [*tables, *comparison_tables(board), *machine_tables(board)] if by_machine else tables


def _escaped_cells(table: TextTable, escape: Callable[[str], str], bold: str) -> pd.DataFrame:
    """:param bold: the markup of a marked cell, with %s in place of its text."""
    cells = table.cells.map(escape)
    for row, column in table.marked:
        cells.loc[row, column] = bold % cells.loc[row, column]
    return cells.rename(columns=escape)


def _markdown_table(table: TextTable) -> str:
    alignment = ["left" if column == table.name_column else "right" for column in table.cells]
    body = _escaped_cells(table, markdown_text, "**%s**").to_markdown(
        index=False, colalign=alignment, disable_numparse=True
    )
    return f"**{markdown_text(table.title)}**\n\n{body}"


def _latex_table(table: TextTable) -> str:
    style = _escaped_cells(table, latex_text, r"\textbf{%s}").style.hide()
    return style.to_latex(
        column_format="".join("l" if column == table.name_column else "r" for column in table.cells),
        environment="table*",
        position_float="centering",
        caption=latex_text(table.title),
        hrules=True,
    ).replace(r"\centering", r"\centering\small\tabcolsep=4pt", 1)
