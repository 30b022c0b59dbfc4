"""`train`, `score` and `threshold`, and `run`, which goes through all of them. Each skips what is up to date."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

from dcase_asd.commands.leaderboards import EvaluationRequest, evaluate_runs
from dcase_asd.commands.prepare import DataOptions, Folders, prepare
from dcase_asd.commands.runs.decisions import Decisions, write_decisions
from dcase_asd.commands.runs.kept_epochs import requests_for_kept_epochs
from dcase_asd.commands.runs.models import export_models, has_any_model, save_ready_models, train_models
from dcase_asd.commands.runs.scores import write_scores
from dcase_asd.commands.runs.work import Request, Work, work_without_training
from dcase_asd.data.dataset import Dataset
from dcase_asd.evaluation.records import Leaderboard
from dcase_asd.support.errors import UserError, listing
from dcase_asd.support.options import takes
from dcase_asd.workspace.definitions import Definition, unchanged_recipe
from dcase_asd.workspace.members import RunMember
from dcase_asd.workspace.run import Run
from dcase_asd.workspace.store import Workspace


@dataclass(frozen=True)
class RunRequest(Request, DataOptions):
    data: Folders = None


class Outcome(NamedTuple):
    run: Run
    decisions: list[Decisions]
    leaderboard: Leaderboard | None  # None without labelled test clips of both kinds

    def _repr_html_(self) -> str | None:
        return self.leaderboard._repr_html_() if self.leaderboard else None


@takes(Request)
def train(request: Request) -> Run:
    """Models that are up to date are kept, and interrupted training carries on from its checkpoint.

    :param recipe: a built-in name, a YAML file or its values, or the name of a system in the workspace.
    :param settings: such as "training.batch_size=64". Each combination is a system of its own.
    """
    runs = [_train(work) for work in _with_kept_epochs(request, request.refreshed_dataset())]
    return runs[0]


@takes(Request)
def score(request: Request) -> Run:
    """Write the score files that are missing or out of date. `Run.files` lists them.

    It trains no network, but it does fit another scorer or threshold on one that is trained.
    """
    dataset = request.refreshed_dataset()
    if not dataset.score_files():
        raise UserError(f"{dataset.name} has no test clips. Score any recording with: dcase-asd predict CLIP")
    work = trained_work(request, dataset)
    with work.run.locked(request.progress):
        _score(work, save_ready_models)
    return work.run


@takes(Request)
def threshold(request: Request) -> tuple[Run, list[Decisions]]:
    """Set the thresholds and write the decision files, scoring first where that is needed."""
    work = trained_work(request, request.refreshed_dataset())
    return work.run, decide_all(work, save_ready_models)


@takes(RunRequest)
def run(request: RunRequest) -> Outcome:
    """`prepare` if `data` is given, then `train`, `score`, `threshold` and `evaluate`."""
    done, decisions = train_score_decide(request, _dataset(request))
    return Outcome(done, decisions, leaderboard_of(request.store, done.dataset, request.machines))


def train_score_decide(request: Request, dataset: Dataset) -> tuple[Run, list[Decisions]]:
    outcomes = [(work.run, decide_all(work, train_models)) for work in _with_kept_epochs(request, dataset)]
    return outcomes[0]


def decide_all(work: Work, fit: Callable[[Work], None]) -> list[Decisions]:
    """:param fit: saves the models that are missing."""
    with work.run.locked(work.request.progress):
        _score(work, fit)
        return write_decisions(work.run, work.machines)


def trained_work(request: Request, dataset: Dataset) -> Work:
    """A new system will do if its networks are trained already."""
    work, lookup = work_without_training(request, dataset)
    if lookup.closest_run:
        return work
    if not has_any_model(work):
        raise lookup.not_trained()
    return work.stored(lookup)


def leaderboard_of(store: Workspace, dataset: Dataset, machines: Sequence[str]) -> Leaderboard | None:
    chosen = dataset.choose_machines(machines)
    labels = {
        clip.anomalous for clips in dataset.test_clips("dev").values() for clip in clips if clip.machine in chosen
    }
    if not labels >= {False, True}:
        return None
    return evaluate_runs(
        EvaluationRequest(machines=machines, part="dev", workspace=store), dataset, store.runs(dataset)
    )


def _with_kept_epochs(request: Request, dataset: Dataset) -> Iterator[Work]:
    """The work that was asked for, and when that is done, that of each kept epoch."""
    yield (first := _work_to_train(request, dataset))
    names = []
    for shorter in requests_for_kept_epochs(first):
        yield (work := _work_to_train(shorter, dataset))
        names.append(work.run.system.name)
    if names:
        request.progress.note(f"The kept epochs are systems of their own: {listing(names[::-1])}.")


def _train(work: Work) -> Run:
    with work.run.locked(work.request.progress):
        train_models(work)
        export_models(work.run)
    return work.run


def _score(work: Work, fit: Callable[[Work], None]) -> None:
    fit(work)
    if work.run.dataset.rules.exports_models:
        export_models(work.run)
    write_scores(work)


def _work_to_train(request: Request, dataset: Dataset) -> Work:
    """The recipe as it is now. Its system is stored once the plan has been found to be possible."""
    lookup, machines = request.lookup(dataset), dataset.choose_machines(request.machines)
    if request.labels and not lookup.definition.system.inputs.labels:
        request.progress.note(f"{lookup.definition.system.name} uses no labels; that takes network.classes=attributes.")
    if lookup.definition.system.finished_members:
        return _with_members(request, dataset, lookup.stored_definition(), lookup.seed or 0, machines)
    work = Work.of(request, dataset, lookup.definition, lookup.seed or 0, machines)
    _ = work.plan
    return work.stored(lookup)


def _with_members(request: Request, dataset: Dataset, definition: Definition, seed: int, machines: list[str]) -> Work:
    """First brings the systems that a fusion names up to date. One that is so already needs no plug-in."""
    before = Work.of(request, dataset, definition, seed, machines).run
    before.require_members()
    wanted = {section for section in dataset.sections if section.machine in machines}
    for member in before.members:
        if isinstance(member, RunMember) and not wanted <= member.scopes.keys():
            own = Definition(member.run.system, unchanged_recipe(member.run.system))
            decide_all(_with_members(request, before.dataset, own, member.run.seed, machines), train_models)
    return Work.of(request, before.dataset, definition, seed, machines)


def _dataset(request: RunRequest) -> Dataset:
    options = {field.name: getattr(request, field.name) for field in fields(DataOptions)}
    if request.data is None:
        if given := [name for name, value in options.items() if value not in (None, (), []) and name != "labels"]:
            raise UserError(f"--{given[0].replace('_', '-')} goes with --data.")
        return request.refreshed_dataset()
    if request.year is None:
        raise UserError("Say what --data holds: --year for an edition, or --name for your own recordings.")
    return prepare(request.year, request.data, workspace=request.store, progress=request.progress, **options)
