"""The main table as text and as a frame."""

from collections.abc import Iterator, Sequence

import pandas as pd

from dcase_asd.evaluation.records import Cell, Column, MainTable
from dcase_asd.evaluation.text_tables import CORRECTION, TextTable, in_pages, lead_cells, score_text

MOST_COLUMNS = 9  # more do not fit across a page
GAP = "\N{EN DASH}"

_MOST_LEADS = 45  # more do not fit on a page


def main_frame(table: MainTable) -> pd.DataFrame:
    """A row for each system and each published result. Scores are fractions, and a gap is NaN."""
    is_synthetic = any(board.test_set.synthetic for board in table.leaderboards.values())
    kinds = ["measured" + " on synthetic audio" * is_synthetic] * len(table.systems) + ["published"] * len(
        table.published
    )
    suffixes = ["", " spread", " seeds", *([" lead", " low", " high", " p", " corrected p"] if table.against else [])]
    rows = []
    for row, kind in zip([*table.systems, *table.published], kinds, strict=True):
        values: dict[str, object] = {"name": row.name, "kind": kind}
        for column, (*figures, lead) in row.cells.items():
            of_lead = (lead.difference, *lead.interval, lead.p_value, lead.corrected_p_value) if lead else ()
            values |= {f"{column}{suffix}": one for suffix, one in zip(suffixes, (*figures, *of_lead), strict=False)}
        rows.append(values)
    types = {
        f"{column}{suffix}": "Int64" if suffix == " seeds" else "float"
        for suffix in suffixes
        for column in table.columns
    }
    return pd.DataFrame(rows, columns=["name", "kind", *types]).astype(types)


def score_tables(table: MainTable, most_columns: int = MOST_COLUMNS) -> Iterator[TextTable]:
    """One, if it fits. Otherwise one for each part, which may continue in further tables."""
    groups = [list(table.columns)]
    if len(table.columns) > most_columns:
        groups = [[one for one in table.columns if (one.part == "dev") == is_dev] for is_dev in (True, False)]
    heading = "Score on each test set, in per cent"
    pages = [page for group in groups if group for page in in_pages(group, most_columns)]
    for number, page in enumerate(pages):
        yield _score_table(table, heading + " (continued)" * bool(number), page)


def lead_tables(table: MainTable) -> Iterator[TextTable]:
    rows = [
        {"System": row.name, "Test set": str(column), **lead_cells(cell.lead)}
        for row in table.systems
        for column, cell in row.cells.items()
        if cell.lead
    ]
    for start in range(0, len(rows), _MOST_LEADS):
        heading = f"Leads over {table.against} on the same clips, in points" + " (continued)" * bool(start)
        yield TextTable(heading, pd.DataFrame(rows[start : start + _MOST_LEADS]), "System")


def footnotes(table: MainTable) -> Iterator[str]:
    boards = table.leaderboards.values()
    by_rank = sorted({board.test_set.name for board in boards if board.test_set.rules.ranking == "mean-rank"})
    other = f"; for {', '.join(by_rank)} their arithmetic mean" if by_rank else ""
    yield f"Score: the harmonic mean of all AUCs and pAUCs{other}. Chance is 50."
    if any(column.dataset is None for column in table.columns):
        yield "All: the harmonic mean over the test sets."
    if counts := sorted({cell.seeds for row in table.systems for cell in row.cells.values() if cell.seeds} - {1}):
        yield f"±: mean and standard deviation over {' or '.join(map(str, counts))} seeds."
    if any(len(row.cells) < len(table.columns) for row in (*table.systems, *table.published)):
        yield f"{GAP}: no result on the whole of that test set."
    if table.against:
        yield f"*: clearly ahead of or behind {table.against}. {CORRECTION}"
    if sources := dict.fromkeys(one.source for board in boards for one in board.published):
        yield f"Published rows are other people's, and were not measured here: {'; '.join(sources)}."
    yield from table.notes


def _score_table(table: MainTable, heading: str, columns: Sequence[Column]) -> TextTable:
    rows = [*table.systems, *table.published]
    cells = {"System": [*(row.name for row in table.systems), *(f"{row.name} (published)" for row in table.published)]}
    marked = set()
    for column in columns:
        cells[str(column)] = [_text(row.cells.get(column)) for row in rows]
        scores = {place: row.cells[column].score for place, row in enumerate(table.systems) if column in row.cells}
        marked |= {
            (place, str(column)) for place in scores if len(scores) > 1 and scores[place] == max(scores.values())
        }
    return TextTable(heading, pd.DataFrame(cells), "System", len(table.published), frozenset(marked))


def _text(cell: Cell | None) -> str:
    if cell is None:
        return GAP
    return score_text(cell.score, cell.spread, 1) + "*" * bool(cell.lead and cell.lead.significant)
