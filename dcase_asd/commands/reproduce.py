"""`reproduce`: train the systems of the two technical reports and their baselines, and compare with their tables."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from dcase_asd.challenge.report_tables import REPORTED, ReportedSystem
from dcase_asd.commands.evaluate import check_exports
from dcase_asd.commands.leaderboards import EvaluationRequest, evaluate_runs
from dcase_asd.commands.run import train_score_decide
from dcase_asd.commands.runs.cost import Cost, cost_of
from dcase_asd.commands.runs.work import Request, Work
from dcase_asd.data.dataset import Dataset, choose_machines
from dcase_asd.evaluation.beside_reports import Beside, beside_frame, beside_layout
from dcase_asd.evaluation.exports import frame_csv, html_of, latex_of, markdown_of
from dcase_asd.support.errors import UserError, listing
from dcase_asd.support.files import AnyPath, as_paths, write_atomically
from dcase_asd.support.options import takes
from dcase_asd.support.progress import SILENT, Progress
from dcase_asd.workspace.store import Workspace, WorkspaceLike

YEARS = tuple(dict.fromkeys(system.year for system in REPORTED))

_UNITS = ((86_400, "days"), (3600, "hours"), (60, "minutes"), (1, "s"))
_AS_IN_THE_REPORTS = ("threshold.per_domain=false", "training.target_held_out=0")  # 2020 has no domains


@dataclass(frozen=True)
class ReproduceRequest:
    years: Sequence[int | str] = ()
    _: KW_ONLY
    seeds: Sequence[int] = (0,)
    epochs: int | None = None
    machines: Sequence[str] = ()
    dry_run: bool = False
    exports: Sequence[AnyPath] = ()
    device: str = "auto"
    workspace: WorkspaceLike = None
    progress: Progress = SILENT


class Reproduction(NamedTuple):
    costs: dict[str, Cost]  # as they were estimated beforehand, by system and edition
    results: list[Beside]
    failures: list[str]

    @property
    def frame(self) -> pd.DataFrame:
        return beside_frame(self.results)

    def _repr_html_(self) -> str:
        return html_of(beside_layout(self.results))


@takes(ReproduceRequest)
def reproduce(request: ReproduceRequest) -> Reproduction:
    """It first tells what the training will cost. What is finished is not trained again.

    :param years: 2020 for the ProtoPNet report and 2021 for the LeNet report; by default, those that are prepared.
    :param epochs: in place of the reports' own, for a quick trial.
    :param dry_run: only tell the cost.
    """
    check_exports(request.exports)
    store, progress = Workspace(request.workspace), request.progress
    datasets = _datasets(request, store)
    choose_machines(request.machines, sorted({machine for one in datasets.values() for machine in one.machines}))
    planned = {
        f"{system.recipe} on {system.year}": (system, requests)
        for system in REPORTED
        if system.year in datasets and (requests := _requests(request, store, system, datasets[system.year]))
    }
    costs = {
        name: cost_of([_work(one, datasets[system.year]) for one in own]) for name, (system, own) in planned.items()
    }
    for name, cost in [*costs.items(), ("In all", Cost(*map(sum, zip(*costs.values(), strict=True))))]:
        progress.note(f"{name}: {_in_words(cost)}")
    done = Reproduction(costs, [], [])
    for name, (system, requests) in () if request.dry_run else planned.items():
        try:
            runs = [train_score_decide(one, datasets[system.year])[0] for one in requests]
            shown = EvaluationRequest(machines=requests[0].machines, part="dev", intervals=False, workspace=store)
            done.results.append(Beside(system, evaluate_runs(shown, runs[0].dataset, runs)))
        except UserError as error:  # a collapsed network should not cost the days of the others
            done.failures.append(f"{name}: {error}")
    for path in as_paths(request.exports) if done.results else ():
        write_atomically(path, _exported(done, path))
        progress.note(f"Wrote {path}")
    return done


def _datasets(request: ReproduceRequest, store: Workspace) -> dict[str, Dataset]:
    years = [*map(str, request.years)] or [year for year in YEARS if year in store.dataset_names()] or YEARS
    if others := [year for year in years if year not in YEARS]:
        raise UserError(f"The reports are of {' and '.join(YEARS)}, and not of {listing(others)}.")
    return {year: store.refreshed_dataset(year, request.progress) for year in years}


def _requests(request: ReproduceRequest, store: Workspace, system: ReportedSystem, dataset: Dataset) -> list[Request]:
    machines = [name for name in request.machines if name.lower() in map(str.lower, dataset.machines)]
    shared = Request(
        system.recipe, machines=machines, epochs=request.epochs, device=request.device, workspace=store,
        settings=_AS_IN_THE_REPORTS if dataset.rules.domains != "none" else (), progress=request.progress,
    )  # fmt: skip
    return [replace(shared, seed=seed) for seed in dict.fromkeys(request.seeds) if machines or not request.machines]


def _work(request: Request, dataset: Dataset) -> Work:
    definition = request.lookup(dataset).definition
    return Work.of(request, dataset, definition, request.seed or 0, dataset.choose_machines(request.machines))


def _in_words(cost: Cost) -> str:
    if not cost.networks:
        return "trained already."
    amount, unit = next((cost.seconds / size, unit) for size, unit in _UNITS if cost.seconds >= 2 * size or size == 1)
    return (
        f"{cost.networks} network(s), up to {cost.steps:,} steps, about {max(amount, 1):.0f} {unit} on this computer, "
        f"and {cost.cache_bytes / 1e9:.1f} GB of cache."
    )


def _exported(done: Reproduction, path: Path) -> bytes | str:
    match path.suffix.lower():
        case ".csv":
            return frame_csv(done.frame)
        case ".json":
            return done.frame.to_json(orient="records", indent=2)
        case suffix:
            return (markdown_of if suffix == ".md" else latex_of)(beside_layout(done.results))
