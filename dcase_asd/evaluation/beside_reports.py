"""Our figures beside those of the two technical reports, machine type by machine type."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from dcase_asd.challenge.report_tables import ReportedSystem
from dcase_asd.evaluation.layouts import Layout
from dcase_asd.evaluation.records import Leaderboard
from dcase_asd.evaluation.text_tables import TextTable, percent

_METRICS = {
    "2020": {"auc": "AUC", "pauc": "pAUC"},
    "2021": {"auc_source": "AUC source", "auc_target": "AUC target", "pauc": "pAUC"},
}


class Beside(NamedTuple):
    reported: ReportedSystem
    board: Leaderboard  # with our system alone


def beside_frame(pairs: Sequence[Beside]) -> pd.DataFrame:
    """A row for each system, machine type and metric. Figures are fractions."""
    rows = [
        (reported.year, reported.recipe, machine, key, getattr(metrics, key), figure / 100, board.complete)
        for reported, board in pairs
        for machine, metrics in board.systems[0].machines.items()
        for key, figure in zip(_METRICS[reported.year], reported.figures[machine], strict=True)
    ]
    columns = ["year", "recipe", "machine", "metric", "ours", "published", "on_official_data"]
    return pd.DataFrame(rows, columns=columns).astype({"ours": "float"}).round({"published": 4})


def beside_layout(pairs: Sequence[Beside]) -> Layout:
    notes = [f"Published, not measured here: {reported.source}." for reported, _ in pairs]
    notes += [
        f"Ours are means over {len(board.systems[0].runs)} seeds."
        for _, board in pairs
        if board.systems[0].spread is not None
    ]
    notes += [f"{reported.year}: {note}" for reported, board in pairs for note in board.notes]
    return Layout([*_tables(pairs)], list(dict.fromkeys(notes)))


def _tables(pairs: Sequence[Beside]) -> Iterator[TextTable]:
    for pair in pairs:
        frame, year = beside_frame([pair]), pair.reported.year
        cells = {"Machine type": list(dict.fromkeys(frame["machine"]))}
        for key, header in _METRICS[year].items():
            own = frame[frame["metric"] == key]
            cells |= {f"{header} {whose}": [percent(one, 2) for one in own[whose]] for whose in ("ours", "published")}
        heading = f"{pair.board.systems[0].name} on the development set of {year}, in per cent"
        yield TextTable(
            heading + " (synthetic audio)" * pair.board.test_set.synthetic, pd.DataFrame(cells), "Machine type"
        )
