"""`run`: from audio to the leaderboard, skipping what is up to date."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

from dcase_asd.commands.evaluate import EvaluationRequest, evaluate_runs
from dcase_asd.commands.fuse import fused_again
from dcase_asd.commands.prepare import DataOptions, Folders, prepare
from dcase_asd.commands.runs.decisions import Decisions, write_decisions
from dcase_asd.commands.runs.models import train_models
from dcase_asd.commands.runs.request import Request
from dcase_asd.commands.runs.resolve import resolve_to_train
from dcase_asd.commands.runs.scores import write_scores
from dcase_asd.data.dataset import Dataset
from dcase_asd.evaluation.records import Leaderboard
from dcase_asd.support.errors import UserError
from dcase_asd.support.options import takes
from dcase_asd.workspace.run import Run
from dcase_asd.workspace.store import Workspace


@dataclass(frozen=True)
class RunRequest(Request, DataOptions):
    data: Folders = None


class Outcome(NamedTuple):
    run: Run
    decisions: list[Decisions]
    leaderboard: Leaderboard | None  # None without labelled test clips of both kinds


@takes(RunRequest)
def run(request: RunRequest) -> Outcome:
    """`prepare` if `data` is given, then `train`, `score`, `threshold` and `evaluate`."""
    dataset = _dataset(request)
    done, decisions = train_score_decide(request, dataset)
    return Outcome(done, decisions, leaderboard_of(request.store, done.dataset, request.machines))


def train_score_decide(request: Request, dataset: Dataset) -> tuple[Run, list[Decisions]]:
    if fused := fused_again(request, dataset):
        return fused.run, fused.decisions
    resolved = resolve_to_train(request, dataset)
    with resolved.run.locked(request.progress):
        train_models(resolved)
        write_scores(resolved)
        return resolved.run, write_decisions(resolved.run, resolved.machines)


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


def _dataset(request: RunRequest) -> Dataset:
    options = {field.name: getattr(request, field.name) for field in fields(DataOptions)}
    if request.data is None:
        if given := [name for name, value in options.items() if value]:
            raise UserError(f"--{given[0].replace('_', '-')} goes with --data.")
        return request.store.refreshed_dataset(request.year, request.progress)
    if request.year is None:
        raise UserError("Say what --data holds: --year for an edition, or --name for your own recordings.")
    return prepare(request.year, request.data, workspace=request.store, progress=request.progress, **options)
