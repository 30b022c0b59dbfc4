"""Results as JSON, CSV, Markdown, LaTeX or a notebook's HTML. Names stay text in each."""

import html
import re
from collections.abc import Callable
from os import PathLike
from pathlib import Path

import pandas as pd

from dcase_asd.challenge.csv_text import safe_text
from dcase_asd.evaluation.as_json import as_json
from dcase_asd.evaluation.latex import latex_table
from dcase_asd.evaluation.layouts import Layout, layout_of, leaderboard_frame
from dcase_asd.evaluation.records import Results
from dcase_asd.evaluation.text_tables import TextTable, one_line
from dcase_asd.support.errors import UserError
from dcase_asd.support.files import write_atomically
from dcase_asd.support.notebooks import as_plain_text


def as_csv(board: Results, by_machine: bool = False) -> bytes:
    """Fractions at full precision. `by_machine` adds a row for each system and machine type."""
    return frame_csv(leaderboard_frame(board, by_machine))


def frame_csv(frame: pd.DataFrame) -> bytes:
    """A spreadsheet cannot take any of its text for a formula."""
    safe = frame.copy()
    for column in frame.select_dtypes(["object", "string"]):
        safe[column] = frame[column].map(safe_text, na_action="ignore")
    content = safe.to_csv(index=False, lineterminator="\n")
    return content.encode(errors="surrogateescape")


def as_markdown(board: Results, by_machine: bool = False) -> str:
    return markdown_of(layout_of(board, by_machine))


def markdown_of(layout: Layout) -> str:
    notes = "\n".join(f"- {markdown_text(note)}" for note in layout.notes)
    return "\n\n".join([*map(_markdown_table, layout.tables), notes]) + "\n"


def as_latex(board: Results, by_machine: bool = False) -> str:
    return latex_of(layout_of(board, by_machine))


def latex_of(layout: Layout) -> str:
    """Floating tables across both columns of a paper. They need the booktabs package."""
    first, *others = layout.tables
    return "\n".join(map(latex_table, [first._replace(title=" ".join([f"{first.title}.", *layout.notes])), *others]))


def as_html(board: Results) -> str:
    return html_of(layout_of(board))


def html_of(layout: Layout) -> str:
    notes = "<br>".join(map(html.escape, layout.notes))
    return as_plain_text("".join(map(_html_table, layout.tables)) + f"<p><small>{notes}</small></p>")


_FORMATS: dict[str, Callable[[Results, bool], bytes | str]] = {
    ".csv": as_csv,
    ".md": as_markdown,
    ".tex": as_latex,
    ".json": lambda board, _: as_json(board),
}


def require_format(path: str | PathLike[str]) -> None:
    if Path(path).suffix.lower() not in _FORMATS:
        raise UserError(f"Cannot tell the format of {path}. End its name with one of {', '.join(_FORMATS)}.")


def export(board: Results, path: str | PathLike[str], by_machine: bool = False) -> None:
    """Write the format that the file's extension names."""
    require_format(path)
    write_atomically(Path(path), _FORMATS[Path(path).suffix.lower()](board, by_machine))


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", one_line(text))


def _markdown_table(table: TextTable) -> str:
    alignment = ["left" if column == table.name_column else "right" for column in table.cells]
    body = table.escaped(markdown_text, "**%s**").to_markdown(index=False, colalign=alignment, disable_numparse=True)
    return f"**{markdown_text(table.title)}**\n\n{body}"


def _html_table(table: TextTable) -> str:
    body = table.escaped(html.escape, "<b>%s</b>").to_html(index=False, escape=False, border=0)
    return f"<p><b>{html.escape(table.title)}</b></p>{body}"
