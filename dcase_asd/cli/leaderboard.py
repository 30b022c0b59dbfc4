"""Leaderboards and other tables of results in the terminal."""

from collections.abc import Callable, Collection, Iterable
from functools import partial

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from dcase_asd.cli.console import console, number_column, say, table
from dcase_asd.evaluation import main_table_layout, tables
from dcase_asd.evaluation.records import Leaderboard, MainTable, Results
from dcase_asd.evaluation.text_tables import TextTable
from dcase_asd.support.errors import printable

_FEWEST_COLUMNS = 2


def print_results(results: Results, by_machine: bool = False) -> None:
    if isinstance(results, MainTable):
        print_main_table(results, by_machine)
    else:
        print_leaderboard(results, by_machine)


def print_leaderboard(leaderboard: Leaderboard, by_machine: bool = False) -> None:
    shown = [*tables.decision_tables(leaderboard), *tables.lead_tables(leaderboard), tables.ranking_table(leaderboard)]
    if by_machine:
        shown = [*tables.machine_tables(leaderboard), *_by_machine(leaderboard), *shown]
    print_tables(shown, tables.footnotes(leaderboard), leaderboard.notes)


def print_main_table(table: MainTable, by_machine: bool = False) -> None:
    shown = [one for board in table.leaderboards.values() if by_machine for one in _by_machine(board)]
    shown += main_table_layout.lead_tables(table)
    shown += _widest_that_fits(partial(main_table_layout.score_tables, table), len(table.columns))
    print_tables(shown, main_table_layout.footnotes(table), table.notes)


def print_tables(shown: Iterable[TextTable], footnotes: Iterable[str], warnings: Collection[str]) -> None:
    output = console()
    for text in shown:
        laid_out = _rich_table(text)
        if not _fits(laid_out, output):
            laid_out.padding = 0  # before any name is folded
        output.print(laid_out)
        output.print()
    for note in footnotes:
        say(note, "yellow" if note in warnings else "dim")


def _by_machine(board: Leaderboard) -> list[TextTable]:
    machines = len(tables.board_machines(board))
    ways = (tables.comparison_tables, tables.machine_lead_tables)
    return [table for way in ways for table in _widest_that_fits(partial(way, board), machines)]


def _widest_that_fits(in_columns: Callable[[int], Iterable[TextTable]], most: int) -> list[TextTable]:
    """As many columns side by side as the terminal's width allows. Below a few, it is the names that give way."""
    for columns in range(most, min(most, _FEWEST_COLUMNS) - 1, -1):
        parts = list(in_columns(columns))
        if all(_fits(_rich_table(part), console()) for part in parts):
            break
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
