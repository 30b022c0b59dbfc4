"""`score` and `threshold`: the anomaly score and the decision of every test clip."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from dcase_asd.challenge.editions import PARTS, Group, Part
from dcase_asd.challenge.score_files import decisions_csv, read_decisions, read_scores, scores_csv
from dcase_asd.data.dataset import Scope
from dcase_asd.detectors.ensembles import plan_files
from dcase_asd.detectors.fitting import Fitter
from dcase_asd.detectors.model import Model, require_finite
from dcase_asd.errors import UserError
from dcase_asd.progress import SILENT, Progress
from dcase_asd.scoring.thresholds import Threshold
from dcase_asd.steps.selection import define_system, find_run, matching_runs, not_trained, stored_recipe, with_epochs
from dcase_asd.steps.train import fitter_for, save_models
from dcase_asd.workspace.run import Run
from dcase_asd.workspace.store import Workspace, WorkspaceLike


class Decisions(NamedTuple):
    """The outcome for one section."""

    machine: str
    section: int
    threshold: Threshold
    flagged: int
    test_clips: int


def score(
    recipe: str | Path | None = None,
    year: int | str | None = None,
    *,
    machines: Sequence[str] = (),
    seed: int | None = None,
    epochs: int | None = None,
    settings: Sequence[str] = (),
    device: str = "auto",
    workspace: WorkspaceLike = None,
    progress: Progress = SILENT,
) -> Run:
    """Write the score files that are missing or out of date. `Run.files` lists them.

    It trains no network, but it does fit another scorer or threshold on one that is trained.
    """
    store = Workspace(workspace)
    dataset, settings = store.dataset(year, progress), with_epochs(settings, epochs)
    chosen, fitter = dataset.choose_machines(machines), fitter_for(store, dataset, device, progress)
    if not any(map(dataset.test_clips, PARTS)):
        raise UserError(f"{dataset.name} has no test clips. Score any recording with: dcase-asd predict CLIP")
    if recipe is None or matching_runs(store, dataset, recipe, seed, settings):
        run = find_run(store, dataset, recipe, seed=seed, settings=settings)
    else:
        system = define_system(store, dataset, recipe, settings)
        files = plan_files(stored_recipe(system), dataset, chosen, seed or 0)
        if not any(all(map(fitter.is_trained, units)) for units in files.values()):
            raise not_trained(store, dataset, recipe, seed, settings)
        run = store.run(dataset, store.add_system(dataset, system, progress), seed or 0)
    with run.locked(progress):
        chosen = chosen if machines else run.trained_machines() or chosen
        save_models(run, fitter, chosen)
        write_scores(run, fitter, chosen)
    return run


def threshold(
    recipe: str | Path | None = None,
    year: int | str | None = None,
    *,
    machines: Sequence[str] = (),
    seed: int | None = None,
    epochs: int | None = None,
    settings: Sequence[str] = (),
    device: str = "auto",
    workspace: WorkspaceLike = None,
    progress: Progress = SILENT,
) -> tuple[Run, list[Decisions]]:
    """Write the decision files, scoring first where that is needed."""
    run = score(
        recipe, year, machines=machines, seed=seed, epochs=epochs, settings=settings, device=device,
        workspace=workspace, progress=progress,
    )  # fmt: skip
    with run.locked(progress):
        return run, write_decisions(run, run.dataset.choose_machines(machines))


def write_scores(run: Run, fitter: Fitter, machines: Sequence[str]) -> None:
    by_model: dict[Scope, list[tuple[Part, list[Group]]]] = {}
    untrained = set()
    for part in PARTS:
        fresh = run.files(part).scores
        batches: dict[tuple[Scope | None, str], list[Group]] = {}
        for group in run.dataset.test_clips(part):
            if group.machine in machines:
                batches.setdefault((run.model_for(group), group.machine), []).append(group)
        for (scope, machine), groups in batches.items():
            if scope is None:
                untrained.add(machine)
            elif not fresh.keys() >= set(groups):  # then all of them, as their features are cached together
                by_model.setdefault(scope, []).append((part, groups))
    if untrained:
        raise run.lacks_model(sorted(untrained))
    for scope, pending in by_model.items():
        model = Model.load(run.model_path(scope), fitter.device)
        for part, groups in pending:
            _score_groups(run, model, fitter, part, groups)


def _score_groups(run: Run, model: Model, fitter: Fitter, part: Part, groups: Sequence[Group]) -> None:
    dataset = run.dataset
    clips = [clip for group in groups for clip in dataset.test_clips(part)[group]]
    features = partial(fitter.features.load, clips=clips)
    scores = model.score(features, [dataset.group_of(clip) for clip in clips], fitter.progress)
    require_finite(scores, [dataset.file(clip) for clip in clips], run.name)
    by_clip = dict(zip(clips, scores.tolist(), strict=True))
    for group in groups:
        rows = {clip.name: by_clip[clip] for clip in dataset.test_clips(part)[group]}
        run.save_csv("anomaly_score", part, group, scores_csv(rows))


def write_decisions(run: Run, machines: Sequence[str]) -> list[Decisions]:
    thresholds = run.thresholds()
    sections: dict[tuple[str, int], list[bool]] = {}
    for part in PARTS:
        files = run.files(part)
        for group, path in files.scores.items():
            if group.machine not in machines:
                continue
            section = (group.machine, group.section)
            if group in files.decisions:
                decisions = read_decisions(files.decisions[group])
            else:
                decisions = {name: value > thresholds[section].value for name, value in read_scores(path).items()}
                run.save_csv("decision_result", part, group, decisions_csv(decisions))
            sections.setdefault(section, []).extend(decisions.values())
    return [Decisions(*key, thresholds[key], sum(sections[key]), len(sections[key])) for key in sorted(sections)]
