"""From the leaderboards of several test sets to one table of systems by test sets."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import harmonic_mean

from dcase_asd.challenge.editions import PARTS
from dcase_asd.evaluation.leads import Sample, corrected, lead
from dcase_asd.evaluation.records import Cell, Column, Leaderboard, MainRow, MainTable, SystemResult, spread_of
from dcase_asd.support.errors import UserError, listing, unknown

ByTestSet = dict[Column, SystemResult]  # of one system

_WINNER = "Each year's winner"
_SAME_BASELINE = {"Baseline MSE": "Baseline autoencoder"}


def main_table(
    test_sets: Sequence[Column], boards: Mapping[Column, Leaderboard], notes: Sequence[str], against: str | None = None
) -> MainTable:
    """:param test_sets: those without a board are gaps for every system. :param against: its name on any board."""
    terms = {column: [column] for column in test_sets} | _means(test_sets)
    results = _results_by_row(boards)
    rows = {name: _cells(own, terms) for name, own in results.items()}
    base = None if against is None else _row_named(against, results)
    for column, sets in terms.items() if base else ():
        have_run = [name for name in rows if column in rows[name]]
        samples = {name: [Sample.of(results[name][one]) for one in sets] for name in have_run}
        if base in samples:
            leads = {name: lead(own, samples[base], base) for name, own in samples.items() if name != base}
            for name, own in corrected(leads).items():
                rows[name][column] = rows[name][column]._replace(lead=own)
    systems = sorted((MainRow(*row) for row in rows.items()), key=_standing)
    return MainTable(
        tuple(terms), tuple(systems), tuple(_published(boards, terms)), dict(boards), (*_notes(boards), *notes), base
    )


def development_score(table: MainTable, row: MainRow) -> float | None:
    """Over all its development sets; None if the system lacks one."""
    columns = [column for column in table.columns if column.part == "dev"]
    return row.cells[columns[-1]].score if columns and columns[-1] in row.cells else None


def systems_of(table: MainTable, row: MainRow) -> ByTestSet:
    return _results_by_row(table.leaderboards)[row.name]


def _means(test_sets: Sequence[Column]) -> dict[Column, list[Column]]:
    means = {Column(None, part): [one for one in test_sets if one.part == part] for part in PARTS}
    both = {Column(None, None): list(test_sets)} if all(means.values()) else {}
    return {column: sets for column, sets in means.items() if len(sets) > 1} | both


def _results_by_row(boards: Mapping[Column, Leaderboard]) -> dict[str, ByTestSet]:
    """A name may mean another system in another edition, once its recipe or its plug-in has been edited."""
    found: dict[Hashable, ByTestSet] = {}
    for column, board in boards.items():
        for system in board.systems:
            found.setdefault(_same_everywhere(system), {})[column] = system
    names = [max((_name(one) for one in own.values()), key=len) for own in found.values()]
    rows, uses = {}, Counter(names)
    for name, own in zip(names, found.values(), strict=True):
        where = f" ({listing(dict.fromkeys(column.dataset for column in own))})" if uses[name] > 1 else ""
        rows[name + where] = {column: system for column, system in own.items() if system.rank is not None}
    return rows


def _same_everywhere(system: SystemResult) -> Hashable:
    if (run := system.runs[0].run) is None:
        return _name(system)
    # Each edition has its own table of labels, so those count by the name that they give the system.
    return run.system.identity, run.system.recipe_name, run.system.labels and system.name


def _name(system: SystemResult) -> str:
    return re.sub(r"/(dev|eval)$", "", system.name)  # outside files may have a folder for each part


def _row_named(name: str, results: Mapping[str, ByTestSet]) -> str:
    rows = [row for row, own in results.items() if name == row or name in map(_name, own.values())]
    if name not in rows and len(rows) != 1:
        raise UserError(f"--against: {unknown('system', name, rows or results)}")
    return name if name in rows else rows[0]


def _cells(results: ByTestSet, terms: Mapping[Column, Sequence[Column]]) -> dict[Column, Cell]:
    cells = {}
    for column, sets in terms.items():
        if results.keys() >= set(sets):
            own = [results[one] for one in sets]
            by_seed = [harmonic_mean(scores) for scores in zip(*(one.seed_scores for one in own), strict=False)]
            has_same_seeds = len({tuple(run.seed for run in one.runs) for one in own}) == 1
            score = harmonic_mean([one.official_score for one in own])
            cells[column] = Cell(score, spread_of(by_seed), len(by_seed)) if has_same_seeds else Cell(score)
    return cells


def _standing(row: MainRow) -> tuple[int, float, str]:
    """By the development sets alone where there are any, so that the order tells nothing of the evaluation sets."""
    own = {column: cell.score for column, cell in row.cells.items() if column.dataset}
    scores = [score for column, score in own.items() if column.part == "dev"] or [*own.values()]
    return -len(scores), -harmonic_mean(scores or [0]), row.name


def _published(boards: Mapping[Column, Leaderboard], terms: Mapping[Column, Sequence[Column]]) -> Iterator[MainRow]:
    scores: dict[str, dict[Column, float]] = {}
    for column, board in boards.items():
        for one in board.published:
            name = _WINNER if one.name.startswith("Winner") else _SAME_BASELINE.get(one.name, one.name)
            scores.setdefault(name, {})[column] = one.official_score
    for name, own in scores.items():
        known = {column: sets for column, sets in terms.items() if own.keys() >= set(sets)}
        cells = {column: Cell(harmonic_mean([own[one] for one in sets])) for column, sets in known.items()}
        yield MainRow(name, {column: cell for column, cell in cells.items() if column.dataset or name != _WINNER})


def _notes(boards: Mapping[Column, Leaderboard]) -> Iterator[str]:
    """Each once, with the test sets that it holds for."""
    where: dict[str, list[Column]] = {}
    for column, board in boards.items():
        own = [f"Labels: {Path(board.test_set.labels_from).absolute().name}."] if column.part == "eval" else []
        for note in (*own, *board.notes):
            where.setdefault(note, []).append(column)
    for note, columns in where.items():
        yield note if len(columns) == len(boards) else f"{listing(columns, 20)}: {note}"
