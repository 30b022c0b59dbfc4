"""The leaderboard in the terminal."""

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from dcase_asd.cli.console import console, number_column, say, table
from dcase_asd.evaluation import tables
from dcase_asd.evaluation.records import Leaderboard
from dcase_asd.evaluation.tables import TextTable
from dcase_asd.support.errors import printable


def print_leaderboard(leaderboard: Leaderboard, by_machine: bool = False) -> None:
    output = console()
    shown = [*tables.decision_tables(leaderboard), *tables.lead_tables(leaderboard), tables.ranking_table(leaderboard)]
    if by_machine:
        shown = [*tables.machine_tables(leaderboard), *_comparison_that_fits(leaderboard, output), *shown]
    for text in shown:
        laid_out = _rich_table(text)
        if not _fits(laid_out, output):
            laid_out.padding = 0  # before any name is folded
        output.print(laid_out)
        output.print()
    for note in tables.footnotes(leaderboard):
        say(note, "yellow" if note in leaderboard.notes else "dim")


def _comparison_that_fits(leaderboard: Leaderboard, output: Console) -> list[TextTable]:
    """As many machine types side by side as the terminal's width allows."""
    for columns in range(len(tables.board_machines(leaderboard)), 0, -1):
        parts = list(tables.comparison_tables(leaderboard, columns))
        if all(_fits(_rich_table(part), output) for part in parts):
            return parts
    return parts


def _fits(laid_out: Table, output: Console) -> bool:
    return output.measure(laid_out).maximum < output.width


def _rich_table(text: TextTable) -> Table:
    # Headers of figures take two lines, which leaves the names most of 80 columns.
    columns = [
        Column(header, overflow="fold")
        if header == text.name_column
        else number_column("\n".join(header.rsplit(" ", 1)))
        for header in text.cells.columns
    ]
    result = table(text.title, *columns)
    for index, row in enumerate(text.cells.to_dict("records")):
        is_published = index >= len(text.cells) - text.published_rows
        cells = [Text(printable(cell), "bold" if (index, key) in text.marked else "") for key, cell in row.items()]
        result.add_row(*cells, style="dim italic" if is_published else None)
    return result
