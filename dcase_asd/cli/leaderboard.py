"""The leaderboard in the terminal."""

from rich.table import Column, Table

from dcase_asd.cli.console import console, number_column, say, table
from dcase_asd.evaluation.records import Leaderboard
from dcase_asd.evaluation.tables import TextTable, decision_tables, footnotes, machine_tables, ranking_table


def print_leaderboard(leaderboard: Leaderboard, by_machine: bool = False) -> None:
    output = console()
    for text in [
        *(machine_tables(leaderboard) if by_machine else ()),
        *decision_tables(leaderboard),
        ranking_table(leaderboard),
    ]:
        laid_out = _rich_table(text)
        if output.measure(laid_out).maximum >= output.width:
            laid_out.padding = 0  # before any name is folded
        output.print(laid_out)
        output.print()
    for note in footnotes(leaderboard):
        say(note, "yellow" if note in leaderboard.notes else "dim")


def _rich_table(text: TextTable) -> Table:
    # Headers of figures take two lines, which leaves the names most of 80 columns.
    columns = [
        Column(header, overflow="fold")
        if header == text.name_column
        else number_column("\n".join(header.rsplit(" ", 1)))
        for header in text.cells.columns
    ]
    result = table(text.title, *columns)
    for index, row in enumerate(text.cells.itertuples(index=False)):
        is_published = index >= len(text.cells) - text.published_rows
        result.add_row(*row, style="dim italic" if is_published else None)
    return result
