"""What a sweep shows at its end. The best setting is chosen without a look at any evaluation set."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from dcase_asd.commands.leaderboards import EvaluationRequest, distinct_runs, runs_of_closest
from dcase_asd.commands.several_editions import Boards
from dcase_asd.evaluation.main_table import development_score, systems_of
from dcase_asd.evaluation.records import MainTable
from dcase_asd.workspace.run import Run


def sweep_table(
    request: EvaluationRequest,
    swept: Mapping[str, Collection[tuple[str, int]]],
    truths: Mapping[str, Path],
    *,
    all_eval: bool,
) -> tuple[MainTable | None, str | None]:
    """The table, and the name of the best setting's row.

    :param swept: each data set's runs, by system and seed.
    """
    store, gathered, against = request.store, Boards(request), request.against
    datasets = [store.dataset(year) for year in swept]
    own, others = {}, {}
    for dataset in datasets:
        own[dataset.name] = [run for run in store.runs(dataset) if (run.system.name, run.seed) in swept[dataset.name]]
        base = runs_of_closest(store, dataset, request.against) if request.against else []
        against = base[0].system.name if base else against
        others[dataset.name] = [] if any(run in own[dataset.name] for run in base) else base
        gathered.add_runs(dataset, "dev", distinct_runs([*own[dataset.name], *others[dataset.name]]), None)
    best, chosen = _best(gathered, own) if gathered.boards else (None, {})
    for dataset in datasets:
        shown = [run for run in own[dataset.name] if all_eval or run.system.name == chosen.get(dataset.name)]
        if shown:
            gathered.add_runs(dataset, "eval", [*shown, *others[dataset.name]], truths.get(dataset.name))
    if not gathered.boards:
        return None, None
    table = gathered.table(against)
    is_hiding = not all_eval and len(table.systems) > 1 and any(column.part == "eval" for column in table.columns)
    notes = ["Evaluation scores are shown only for the best setting on the development sets."] * is_hiding
    return replace(table, notes=(*table.notes, *notes)), best


def _best(gathered: Boards, own: Mapping[str, Collection[Run]]) -> tuple[str | None, dict[str | None, str]]:
    """Its row, and its name in each data set. It must have run on all of them."""
    table = gathered.table(None)
    for row in table.systems:
        names = {column.dataset: system.name for column, system in systems_of(table, row).items()}
        is_swept = all(any(run.system.name == name for run in own[str(year)]) for year, name in names.items())
        if development_score(table, row) is not None and is_swept:
            return row.name, names
    return None, {}
