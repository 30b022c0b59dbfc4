"""A leaderboard as JSON, CSV, Markdown or LaTeX. Names stay text in each."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, fields
from os import PathLike
from pathlib import Path
from typing import Any

from dcase_asd.challenge.csv_text import csv_bytes
from dcase_asd.errors import UserError
from dcase_asd.evaluation.records import Leaderboard, Metrics, SystemResult
from dcase_asd.evaluation.tables import TextTable, footnotes, machine_tables, ranking_table
from dcase_asd.files import write_atomically

_METRICS = [key.name for key in fields(Metrics)]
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


def as_json(board: Leaderboard) -> str:
    subject = board.subject
    content = {
        "systems": [_system_record(system) for system in board.systems],
        "dataset": subject.name,
        "part": subject.part,
        "ranking": subject.edition.ranking,
        "labels_from": subject.labels_from,
        "synthetic": subject.synthetic,
        "complete": board.complete,
        "published": [asdict(published) for published in board.published],
        "notes": board.notes,
    }
    return json.dumps(content, indent=2) + "\n"


def as_csv(board: Leaderboard, by_machine: bool = False) -> bytes:
    """Fractions at full precision. `by_machine` adds a row for each system and machine type."""
    columns = ["rank", "name", "kind", "machine", *_METRICS, "mean_rank", "low", "high", "seeds", "spread"]
    rows: list[dict[str, Any]] = []
    for system in board.systems:
        kind = ("partial" if system.partial else "measured") + " on synthetic audio" * board.subject.synthetic
        interval = system.interval._asdict() if system.interval else {}
        rows.append(vars(system) | interval | {"kind": kind, "seeds": len(system.runs)})
        for machine, metrics in system.machines.items() if by_machine else ():
            rows.append(vars(metrics) | {"name": system.name, "kind": kind, "machine": machine})
    rows += [vars(published) | {"kind": "published"} for published in board.published]
    return csv_bytes([columns, *([row.get(column) for column in columns] for row in rows)])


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


def latex_text(text: str) -> str:
    return _one_line(text).translate(str.maketrans(_LATEX))


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _tables(board: Leaderboard, by_machine: bool) -> list[TextTable]:
    return [ranking_table(board), *(machine_tables(board) if by_machine else ())]


def _markdown_table(table: TextTable) -> str:
    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(markdown_text, cells))} |"

    alignment = [":--" if column == table.name_column else "--:" for column in range(len(table.header))]
    return "\n".join([f"**{markdown_text(table.title)}**", "", *map(line, [table.header, alignment, *table.rows])])


def _latex_table(table: TextTable) -> str:
    header, *rows = (" & ".join(map(latex_text, cells)) + r" \\" for cells in [table.header, *table.rows])
    if table.published_rows:
        rows.insert(-table.published_rows, r"\midrule")
    alignment = "".join("l" if column == table.name_column else "r" for column in range(len(table.header)))
    lines = [
        r"\begin{table*}",
        r"\centering\small",
        rf"\caption{{{latex_text(table.title)}}}",
        rf"\begin{{tabular}}{{{alignment}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _system_record(system: SystemResult) -> dict[str, Any]:
    lead = system.lead
    return {
        "name": system.name,
        "rank": system.rank,
        **{key: getattr(system, key) for key in _METRICS},
        "mean_rank": system.mean_rank,
        "interval": system.interval,
        "lead": lead and lead._asdict() | {"significant": lead.significant},
        "seeds": [
            {"seed": run.seed, "official_score": score}
            for run, score in zip(system.runs, system.seed_scores, strict=True)
        ],
        "spread": system.spread,
        "clips": system.clips,
        "partial": system.partial,
        "missing": [group._asdict() for group in system.missing],
        "machines": {machine: vars(metrics) for machine, metrics in system.machines.items()},
        "sections": [group._asdict() | vars(metrics) for group, metrics in system.sections.items()],
    }
