"""`sweep`: recipes x editions x seeds x settings."""

import itertools
import json
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from dcase_asd.challenge.editions import PARTS
from dcase_asd.commands.evaluate import check_exports, write_exports
from dcase_asd.commands.leaderboards import EvaluationRequest, runs_of_closest
from dcase_asd.commands.run import leaderboard_of, train_score_decide
from dcase_asd.commands.runs.kept_epochs import trainings_of
from dcase_asd.commands.runs.work import Request, short_settings
from dcase_asd.commands.several_editions import truth_by_year
from dcase_asd.commands.sweep_places import on_gpus, on_slurm, parse_slurm_settings, visible_gpus
from dcase_asd.commands.sweep_table import sweep_table
from dcase_asd.data.dataset import Dataset
from dcase_asd.evaluation.records import Leaderboard, MainTable
from dcase_asd.support.errors import UserError, unknown
from dcase_asd.support.files import AnyPath, as_paths
from dcase_asd.support.options import takes
from dcase_asd.support.plugins.loading import WithPlugins
from dcase_asd.support.progress import SILENT, Progress
from dcase_asd.support.yaml_files import parse_yaml
from dcase_asd.workspace.lookup import Lookup, split_seed
from dcase_asd.workspace.store import Workspace, WorkspaceLike

MAX_JOBS = 10_000


class SweepJob(NamedTuple):
    recipe: str
    year: str
    settings: tuple[str, ...]
    seed: int

    def __str__(self) -> str:
        return " ".join([self.recipe, *self.settings]) + f" on {self.year}, seed {self.seed}"


class Sweep(NamedTuple):
    jobs: list[SweepJob]
    failures: dict[SweepJob, str]
    leaderboards: list[Leaderboard]  # of each edition's development set, with all the workspace's systems
    table: MainTable | None  # of the sweep's own systems; None if there are no labels
    best: str | None  # by the development sets alone

    def _repr_html_(self) -> str | None:
        return self.table._repr_html_() if self.table else None


@dataclass(frozen=True)
class SweepRequest(WithPlugins):
    recipes: Sequence[str | Path]
    years: Sequence[int | str] = ()
    _: KW_ONLY
    seeds: Sequence[int] = (0,)
    settings: Sequence[str] = ()
    epochs: int | None = None
    labels: Sequence[AnyPath] = ()
    machines: Sequence[str] = ()
    against: str | None = None
    ground_truth: Sequence[AnyPath] = ()
    all_eval: bool = False
    exports: Sequence[AnyPath] = ()
    device: str = "auto"
    slurm: bool | Mapping[str, Any] | None = False
    slurm_settings: Sequence[str] = ()
    workspace: WorkspaceLike = None
    progress: Progress = SILENT


@takes(SweepRequest)
def sweep(request: SweepRequest) -> Sweep:
    """Run every combination that is not up to date. A job that fails does not stop the others.

    :param years: prepared data sets; by default all of them.
    :param settings: each with its values to try, such as "training.learning_rate=0.01,0.001".
    :param labels: tables of labels to try.
    :param against: a system over which each other's lead is tested.
    :param all_eval: show the evaluation scores of every setting, and not only those of the best.
    :param exports: .csv, .md, .tex or .json files for the table.
    :param slurm: run each job on a Slurm cluster. In place of True it may be submitit's options as a dictionary.
    :param slurm_settings: those options as text, such as "partition=gpu". Giving any turns `slurm` on.
    """
    slurm, machines, device, progress = request.slurm, request.machines, request.device, request.progress
    cluster = {**(slurm if isinstance(slurm, Mapping) else {}), **parse_slurm_settings(request.slurm_settings)}
    store, years = Workspace(request.workspace), request.years
    loaded = [store.refreshed_dataset(year, progress) for year in years or store.dataset_names()] or [store.dataset()]
    datasets = {dataset.name: dataset for dataset in loaded}
    check_exports(request.exports)
    truths = truth_by_year(as_paths(request.ground_truth), [*datasets])
    axes = _axes([*request.settings, *short_settings(request.epochs, as_paths(request.labels))])
    recipes = [split_seed(str(recipe), None) for recipe in request.recipes]
    combinations = (
        SweepJob(str(recipe), year, settings, seed)
        for recipe, own_seed in recipes
        for year in datasets
        for settings in itertools.product(*axes)
        for seed in (request.seeds if own_seed is None else [own_seed])
    )
    jobs = list(dict.fromkeys(itertools.islice(combinations, MAX_JOBS + 1)))
    if len(jobs) > MAX_JOBS:
        raise UserError(f"That is more than the limit of {MAX_JOBS:,} jobs in one sweep.")
    _check_names(store, datasets, jobs, request.against)
    pending = [job for job in jobs if not _is_done(store, datasets[job.year], job, machines)]
    to_run = [_keeping_epochs(store, datasets[job.year], job, axes) for job in pending]
    shared = [f"--workspace={store.folder}", f"--device={device}", *(f"--machine={name}" for name in machines)]
    commands = [_command(job, [*shared, *(f"--plugin={path}" for path in request.plugins)]) for job in to_run]
    if pending and (cluster or slurm not in (None, False)):
        outcomes = on_slurm(commands, cluster, store.folder / "slurm-logs", progress)
    elif len(pending) > 1 and device in ("auto", "cuda") and len(gpus := visible_gpus()) > 1:
        outcomes = on_gpus(commands, gpus)
    else:
        outcomes = _here(
            to_run, datasets, Request(machines=machines, device=device, workspace=store, progress=progress)
        )
    failures = {}
    with progress.task("Sweep", len(pending)) as task:
        for done, (job, failure) in enumerate(zip(pending, outcomes, strict=True), 1):
            if failure:
                failures[job] = failure
            progress.note(f"{done}/{len(pending)} {'failed' if failure else 'done'}: {job}")
            task.update(done)
    succeeded = dict.fromkeys(job.year for job in jobs if job not in failures)
    boards = [leaderboard_of(store, store.dataset(year), machines) for year in succeeded]
    runs = {
        year: [_run_of(store, datasets[year], job) for job in jobs if job.year == year and job not in failures]
        for year in datasets
    }
    shown = EvaluationRequest(machines=machines, against=request.against, workspace=store)
    try:
        table, best = sweep_table(shown, runs, truths, all_eval=request.all_eval)
    except UserError as error:
        if not failures:
            raise
        progress.note(f"There is no table. {error}")  # a failed job is the likely cause, and must still be told
        table, best = None, None
    if table:
        write_exports(table, request.exports, progress)
    return Sweep(jobs, failures, [board for board in boards if board], table, best)


def _check_names(
    store: Workspace, datasets: Mapping[str, Dataset], jobs: Sequence[SweepJob], against: str | None
) -> None:
    """A typing error should not wait for the night's jobs."""
    for recipe, year in dict.fromkeys((job.recipe, job.year) for job in jobs):
        _ = Lookup(store, datasets[year], recipe).definition
    if against is None or not jobs:
        return
    planned = {}  # each system's recipe, by their names
    for recipe, year, settings in dict.fromkeys(job[:3] for job in jobs):
        with suppress(UserError):  # the job will fail with this message, in its turn
            system = Lookup(store, datasets[year], recipe, settings).definition.system
            planned[system.name] = system.recipe_name
    lookup, meant = Lookup(store, datasets[jobs[0].year], against), against
    with suppress(UserError):  # the name of a system that this sweep will make means nothing yet
        meant = lookup.definition.system.name
    if lookup.seed is None and (meant in planned or [*planned.values()].count(meant) == 1):
        return
    if not any(runs_of_closest(store, dataset, against) for dataset in datasets.values()):
        trained = (run.system.name for dataset in datasets.values() for run in store.runs(dataset))
        raise UserError(f"--against: {unknown('system', against, dict.fromkeys([*planned, *trained]))}")


def _run_of(store: Workspace, dataset: Dataset, job: SweepJob) -> tuple[str, int]:
    return Lookup(store, dataset, job.recipe, job.settings).definition.system.name, job.seed


def _axes(settings: Sequence[str]) -> list[list[str]]:
    """For each key, its `key=value` alternatives."""
    axes: dict[str, list[str]] = {}
    for setting in settings:
        key, _, text = setting.partition("=")
        if not (values := parse_yaml(f"[{text}]", f"--set {setting}")):
            raise UserError(f"--set {setting}: expected KEY=VALUE,VALUE, as in --set training.batch_size=32,64")
        written = [value if _reads_back(value) else json.dumps(value, default=str) for value in values]
        axes.setdefault(key, []).extend(f"{key}={value}" for value in written)
    return list(axes.values())


def _reads_back(value: object) -> bool:
    """Whether it is text that needs no quotes in YAML."""
    return isinstance(value, str) and bool(re.fullmatch(r"[\w./\\-]+", value))


def _is_done(store: Workspace, dataset: Dataset, job: SweepJob, machines: Sequence[str]) -> bool:
    try:
        system = Lookup(store, dataset, job.recipe, job.settings).definition.system
        chosen = dataset.choose_machines(machines)
        dataset = store.with_embeddings(dataset, system.inputs, chosen, SILENT)
    except UserError:
        return False  # the job will fail with this message, in its turn
    run = store.run(dataset, system, job.seed)
    wanted = {part: {group for group in dataset.test_clips(part) if group.machine in chosen} for part in PARTS}
    is_stored = system in store.systems(dataset)
    return is_stored and any(wanted.values()) and all(wanted[p] <= run.files(p).decisions.keys() for p in PARTS)


def _keeping_epochs(store: Workspace, dataset: Dataset, job: SweepJob, axes: Sequence[Sequence[str]]) -> SweepJob:
    """The jobs of a sweep over epochs keep each other's lengths, and so train once in whichever order they run."""
    for key in ("training.epochs", "training.stop_at"):
        values = [text.partition("=")[2] for axis in axes for text in axis if text.startswith(f"{key}=")]
        if len(values) > 1 and not any(text.startswith("training.keep_epochs=") for text in job.settings):
            with suppress(UserError, ValueError):  # the job will fail with a message, in its turn
                recipe = Lookup(store, dataset, job.recipe, job.settings).definition.recipe
                trainings = trainings_of(recipe, dataset.rules)
                if trainings and (key == "training.stop_at" or all(one.is_start_of_longer for one in trainings)):
                    kept = sorted({*map(int, values), *(epoch for one in trainings for epoch in one.keep_epochs)})
                    return job._replace(settings=(*job.settings, f"training.keep_epochs={kept}"))
    return job


def _command(job: SweepJob, shared_options: Sequence[str]) -> list[str]:
    own = [f"--recipe={job.recipe}", f"--year={job.year}", f"--seed={job.seed}", *(f"--set={s}" for s in job.settings)]
    return [sys.executable, "-m", "dcase_asd", "run", *own, *shared_options]


def _here(jobs: Sequence[SweepJob], datasets: Mapping[str, Dataset], shared: Request) -> Iterator[str | None]:
    """One after another, as each job already spreads its models over the cores or the GPU."""
    for job in jobs:
        try:
            request = replace(shared, recipe=job.recipe, seed=job.seed, settings=job.settings)
            train_score_decide(request, datasets[job.year])
        except Exception as error:  # a fault in one plug-in should not cost the night's other jobs
            yield str(error) if isinstance(error, UserError) else repr(error)
        else:
            yield None
