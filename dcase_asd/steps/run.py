"""`run`: from audio to the leaderboard, skipping what is up to date."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from dcase_asd.data.dataset import Dataset
from dcase_asd.errors import UserError
from dcase_asd.evaluation.records import Leaderboard
from dcase_asd.progress import SILENT, Progress
from dcase_asd.steps.evaluate import evaluate_runs
from dcase_asd.steps.prepare import prepare
from dcase_asd.steps.score import Decisions, write_decisions, write_scores
from dcase_asd.steps.selection import with_epochs
from dcase_asd.steps.train import fitter_for, train_on
from dcase_asd.workspace.run import Run
from dcase_asd.workspace.store import Workspace, WorkspaceLike


class Outcome(NamedTuple):
    run: Run
    decisions: list[Decisions]
    leaderboard: Leaderboard | None  # None without labelled test clips of both kinds


def run(
    recipe: str | Path | None = None,
    year: int | str | None = None,
    data: str | Path | None = None,
    *,
    machines: Sequence[str] = (),
    seed: int = 0,
    epochs: int | None = None,
    settings: Sequence[str] = (),
    device: str = "auto",
    workspace: WorkspaceLike = None,
    progress: Progress = SILENT,
) -> Outcome:
    """`prepare` if `data` is given, then `train`, `score`, `threshold` and `evaluate`."""
    store = Workspace(workspace)
    dataset = open_dataset(store, year, data, progress)
    done, decisions = complete(store, dataset, recipe, machines, seed, with_epochs(settings, epochs), device, progress)
    return Outcome(done, decisions, leaderboard_of(store, dataset, machines))


def open_dataset(store: Workspace, year: int | str | None, data: str | Path | None, progress: Progress) -> Dataset:
    if data is None:
        return store.dataset(year, progress)
    if year is None:
        raise UserError("Say what --data holds: --year for an edition, or --name for your own recordings.")
    return prepare(year, data, workspace=store, progress=progress)


def complete(
    store: Workspace,
    dataset: Dataset,
    recipe: str | Path | None,
    machines: Sequence[str],
    seed: int,
    settings: Sequence[str],
    device: str,
    progress: Progress,
) -> tuple[Run, list[Decisions]]:
    """Train, score and decide."""
    trained = train_on(store, dataset, recipe, machines, seed, settings, device, progress)
    chosen = dataset.choose_machines(machines)
    with trained.locked(progress):
        write_scores(trained, fitter_for(store, dataset, device, progress), chosen)
        return trained, write_decisions(trained, chosen)


def leaderboard_of(store: Workspace, dataset: Dataset, machines: Sequence[str]) -> Leaderboard | None:
    chosen = dataset.choose_machines(machines)
    labels = {
        clip.anomalous for clips in dataset.test_clips("dev").values() for clip in clips if clip.machine in chosen
    }
    if labels != {False, True}:
        return None
    return evaluate_runs(dataset, store.runs(dataset), machines=machines, part="dev", workspace=store)
