"""The leaderboards of several editions, and the main table that they make."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from dcase_asd.challenge.editions import PARTS, Part
from dcase_asd.commands.leaderboards import (
    EvaluationRequest,
    distinct_runs,
    evaluate_runs,
    leaderboard_for,
    runs_of_closest,
)
from dcase_asd.data.dataset import Dataset, choose_machines
from dcase_asd.evaluation.main_table import main_table
from dcase_asd.evaluation.records import Column, Leaderboard, MainTable, NothingToEvaluate
from dcase_asd.support.errors import UserError, bulleted, listing
from dcase_asd.workspace.lookup import Lookup
from dcase_asd.workspace.run import Run


@dataclass
class Boards:
    """Gathers them test set by test set. One that cannot be evaluated leaves a gap or a note, and spares the others."""

    request: EvaluationRequest
    with_decisions: bool = False  # the table shows none, and reading them takes a quarter of the time
    columns: list[Column] = field(default_factory=list)
    boards: dict[Column, Leaderboard] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add_runs(self, dataset: Dataset, part: Part, runs: Sequence[Run], truth: Path | None) -> None:
        machines = [name for name in self.request.machines if name.lower() in map(str.lower, dataset.machines)]
        if dataset.test_clips(part) and (machines or not self.request.machines) and self.request.part in (None, part):
            usual = [
                self.request.store.ground_truth_folder(dataset.name),
                *(f / "ground_truth" for f in dataset.folders),
            ]
            truth = truth or next((folder for folder in usual if folder.is_dir()), None)
            request = self._for(dataset.name, part, truth if part == "eval" else None)
            request = replace(request, machines=machines)
            self.add(Column(dataset.name, part), partial(evaluate_runs, request, dataset, runs, self.with_decisions))
            # A gap, so that no mean passes for one over all the editions.
            if Column(dataset.name, part) not in self.columns and part == (self.request.part or "dev"):
                self.columns.append(Column(dataset.name, part))

    def add_files(self, year: str, paths: Sequence[Path], truth: Path | None) -> None:
        for part in [self.request.part] if self.request.part else PARTS:
            request = replace(self._for(year, part, truth if part == "eval" else None), paths=paths)
            self.add(Column(year, part), partial(leaderboard_for, request, self.with_decisions))

    def add(self, column: Column, evaluate: Callable[[], Leaderboard]) -> None:
        try:
            board = evaluate()
        except NothingToEvaluate as error:
            self.notes.append(f"{column}: {str(error).partition('. ')[0].splitlines()[0].rstrip('.')}.")
        else:
            notes = tuple(note for note in board.notes if "--part" not in note)
            self.columns.append(column)
            self.boards[column] = replace(board, notes=notes)

    def table(self, against: str | None) -> MainTable:
        if not self.boards:
            raise NothingToEvaluate(bulleted("There is nothing to evaluate. Train with: dcase-asd sweep", self.notes))
        return main_table(sorted(self.columns, key=self._place), self.boards, self.notes, against)

    def _for(self, year: str, part: Part, truth: Path | None) -> EvaluationRequest:
        """The table shows no intervals, so only leads need the bootstrap."""
        intervals = self.request.against is not None
        return replace(self.request, year=year, part=part, ground_truth=truth, intervals=intervals, against=None)

    def _place(self, column: Column) -> tuple[int, bool]:
        return [one.dataset for one in self.columns].index(column.dataset), column.part == "eval"


def main_table_for(
    request: EvaluationRequest, years: Sequence[int | str], truths: Sequence[Path], with_decisions: bool
) -> MainTable:
    names, gathered = list(dict.fromkeys(map(str, years))), Boards(request, with_decisions)
    if request.edition:
        raise UserError("--edition goes with one --year. For several, prepare that year's data with it.")
    truth = truth_by_year(truths, names)
    if request.outside:
        for year in names:
            if not (paths := list(_named_after(year, request.outside))):
                raise UserError(f"With several editions, each needs a folder that is named after it. {year} has none.")
            gathered.add_files(year, paths, truth.get(year))
        return gathered.table(request.against)
    datasets = [request.store.dataset_to_evaluate(year) for year in names]
    choose_machines(request.machines, sorted({machine for dataset in datasets for machine in dataset.machines}))
    lookups = [[Lookup(request.store, dataset, recipe) for recipe in request.recipes] for dataset in datasets]
    for of_recipe in zip(*lookups, strict=True):
        if not any(lookup.runs for lookup in of_recipe):
            raise of_recipe[0].not_trained()
    against = request.against
    with request.progress.task("Evaluating", len(datasets)) as task:
        for done, (dataset, own) in enumerate(zip(datasets, lookups, strict=True), 1):
            base = runs_of_closest(request.store, dataset, request.against) if request.against else []
            against = base[0].system.name if base else against
            runs = (
                distinct_runs([*(run for one in own for run in one.runs), *base])
                if own
                else request.store.runs(dataset)
            )
            for part in PARTS:
                gathered.add_runs(dataset, part, runs, truth.get(dataset.name))
            task.update(done)
    return gathered.table(against)


def truth_by_year(paths: Sequence[Path], years: Sequence[str]) -> dict[str, Path]:
    """Each year's has the year in its name, or lies in a given folder under such a name. Otherwise the order tells."""
    if missing := [path for path in paths if not path.exists()]:
        raise UserError(f"The ground truth {listing(missing)} does not exist.")
    if len(years) == len(paths) == 1:
        return {years[0]: paths[0]}
    found = {year: own for year in years if (own := list(_named_after(year, paths)))}
    if not found and len(paths) == len(years):
        return dict(zip(years, paths, strict=True))
    used = {place for own in found.values() for path in own for place in (path, path.parent)}
    if not used.issuperset(paths) or any(len(own) > 1 for own in found.values()):
        raise UserError(
            f"Cannot tell the edition of each ground truth in {listing(paths)}. Give each a name with its year in it, "
            "such as dcase2023_task2_evaluator."
        )
    return {year: own[0] for year, own in found.items()}


def _named_after(year: str, paths: Sequence[Path]) -> Iterator[Path]:
    """Those paths, or else what lies right in them. `2023/ground_truth` counts too."""

    def has_year(name: str) -> bool:
        return bool(re.search(rf"(?<!\d){re.escape(year)}(?!\d)", name))

    for path in paths:
        inside = [one for one in sorted(path.iterdir()) if has_year(one.name)] if path.is_dir() else []
        yield from [path] if any(map(has_year, path.parts[-2:])) else inside
