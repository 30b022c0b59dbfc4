"""A table in LaTeX, across both columns of a paper. It needs only the booktabs package."""

import re
from collections.abc import Callable, Iterable

from dcase_asd.evaluation.text_tables import TextTable, one_line

# In points, at the footnote size, on the narrowest of the usual pages with two columns.
_LINE, _BETWEEN_COLUMNS, _LEAST_ROOM, _GOOD_ROOM = 462, 6, 55, 110
_WIDTHS = dict.fromkeys("+=±<>%&#mwABCDEFGHKLMNOPQRSTUVWXYZ", 6.6) | dict.fromkeys(" .,-ijlft()", 2.9)
_USUAL_WIDTH, _BOLD, _TINY = 4.4, 1.16, 0.8

_ESCAPES = {character: "\\" + character for character in "#$%&_{}"} | {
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


def latex_text(text: object) -> str:
    return one_line(str(text)).translate(str.maketrans(_ESCAPES))


def latex_table(table: TextTable) -> str:
    """Headers take two lines. Where it would be wider than the page, spreads get small, and then names are folded."""
    columns, cells = list(map(str, table.cells.columns)), table.escaped(latex_text, r"\textbf{%s}")
    upper, _, lower = zip(
        *(("", "", one) if one == table.name_column else one.rpartition(" ") for one in columns), strict=True
    )
    name_format, longest = "l", max(map(_width, table.cells[table.name_column]))
    if (room := _room_for_names(table, _width)) < min(longest, _GOOD_ROOM):
        room = _room_for_names(table, _width_with_tiny_spread)
        cells = cells.replace(r" (\$\\pm\$[\d.]+)", r"{\\tiny\1}", regex=True)
    if longest > room:
        name_format = rf"p{{{room / _LINE:.2f}\textwidth}}"
        cells[table.name_column] = cells[table.name_column].map(_foldable)
    body = [_row(row) for row in cells.to_numpy().tolist()]
    if table.published_rows:
        body.insert(len(body) - table.published_rows, r"\midrule")
    lines = [
        r"\begin{table*}",
        r"\centering\footnotesize\tabcolsep=3pt",
        rf"\caption{{{latex_text(table.title)}}}",
        rf"\begin{{tabular}}{{{''.join(name_format if one == table.name_column else 'r' for one in columns)}}}",
        r"\toprule",
        *(_row(map(latex_text, line)) for line in (upper, lower) if any(line)),
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _room_for_names(table: TextTable, width: Callable[[str], float]) -> float:
    room = float(_LINE)
    for header in (str(one) for one in table.cells.columns if one != table.name_column):
        cells = (width(cell) * _BOLD ** ((row, header) in table.marked) for row, cell in table.cells[header].items())
        room -= max(*map(_width, header.rsplit(" ", 1)), *cells) + _BETWEEN_COLUMNS
    return max(room, _LEAST_ROOM)


def _width(text: str) -> float:
    return sum(_WIDTHS.get(character, _USUAL_WIDTH) for character in text)


def _width_with_tiny_spread(text: str) -> float:
    mean, sign, spread = text.partition(" ±")
    return _width(mean) + _TINY * _width(sign.strip() + spread)


def _foldable(name: str) -> str:
    return r"\raggedright " + re.sub(r"\+|=|/|\\_", r"\g<0>\\allowbreak{}", name)


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"
