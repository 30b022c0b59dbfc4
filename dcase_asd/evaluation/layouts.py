"""The tables and notes that show a result, in the order of an export."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from dcase_asd.evaluation import main_table_layout, tables
from dcase_asd.evaluation.records import Leaderboard, MainTable, Results
from dcase_asd.evaluation.text_tables import TextTable


class Layout(NamedTuple):
    tables: Sequence[TextTable]
    notes: Sequence[str]


def layout_of(results: Results, by_machine: bool = False) -> Layout:
    if isinstance(results, MainTable):
        shown = [*main_table_layout.score_tables(results), *main_table_layout.lead_tables(results)]
        shown += [
            one for board in results.leaderboards.values() if by_machine for one in tables.comparison_tables(board)
        ]
        return Layout(shown, list(main_table_layout.footnotes(results)))
    shown = [tables.ranking_table(results), *tables.lead_tables(results), *tables.decision_tables(results)]
    return Layout([*shown, *(_by_machine(results) if by_machine else ())], list(tables.footnotes(results)))


def leaderboard_frame(board: Results, by_machine: bool = False) -> pd.DataFrame:
    """One row for each system and each published result. Metrics are fractions.

    :param by_machine: for one edition, add a row for each system and machine type.
    """
    return (
        main_table_layout.main_frame(board) if isinstance(board, MainTable) else tables.board_frame(board, by_machine)
    )


def _by_machine(board: Leaderboard) -> list[TextTable]:
    return [*tables.comparison_tables(board), *tables.machine_lead_tables(board), *tables.machine_tables(board)]
