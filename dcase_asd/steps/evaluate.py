"""The `evaluate` step: from score files and labels to a leaderboard."""

from collections.abc import Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path

from dcase_asd.challenge.editions import EDITIONS, PARTS, Edition, Part, edition_of
from dcase_asd.challenge.ground_truth import GroundTruth, read_ground_truth, where_to_get
from dcase_asd.data.dataset import Dataset
from dcase_asd.errors import UserError
from dcase_asd.evaluation.judge import Judge
from dcase_asd.evaluation.outside import common_editions, either, find_runs, judge_outside_runs, outside_subject
from dcase_asd.evaluation.ranking import rank_systems
from dcase_asd.evaluation.records import Leaderboard, NothingToEvaluate, Subject
from dcase_asd.evaluation.workspace_runs import choose_runs, development_truth, judge_runs
from dcase_asd.progress import SILENT, Progress
from dcase_asd.workspace.run import Run
from dcase_asd.workspace.store import Workspace, WorkspaceLike

AnyPath = str | PathLike[str]


def evaluate(
    paths: AnyPath | Sequence[AnyPath] = (),
    *,
    year: int | str | None = None,
    recipes: Sequence[str] = (),
    machines: Sequence[str] = (),
    part: Part | None = None,
    ground_truth: AnyPath | None = None,
    intervals: bool = True,
    workspace: WorkspaceLike = None,
    progress: Progress = SILENT,
) -> Leaderboard:
    """Rank the workspace's systems, or those in `paths`, by the edition's official metric. Nothing is written.

    :param paths: folders or zips of score files. They need no workspace, and their names tell the edition.
    :param recipes: only these systems of the workspace. With `paths`, they join the systems found there.
    :param part: by default the evaluation set if there is `ground_truth`, and else the development set.
    :param ground_truth: the labels of the evaluation set, in any of the organisers' formats.
    :param intervals: also run the bootstrap, for each system's interval and its lead over the next.
    """
    store = Workspace(workspace)
    given = [Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths]
    if not given:
        dataset = store.dataset(year, progress)
        runs = choose_runs(store.runs(dataset), recipes)
        return evaluate_runs(
            dataset, runs, machines=machines, part=part, ground_truth=ground_truth, intervals=intervals, workspace=store
        )
    with ExitStack() as open_zips:
        found = find_runs(given, None if year is None else edition_of(year), open_zips)
        parts = {run.files.part for run in found}
        part = _choose_part(part or ("eval" if ground_truth and "eval" in parts else None), parts, "The score files")
        notes = [f"There are score files of the other part too. See them with --part {p}." for p in parts - {part}]
        outside = [run for run in found if run.files.part == part]
        editions = common_editions(outside)
        if recipes:
            editions = [edition for edition in editions if edition.name in store.dataset_names()] or editions
        # Editions that share development names share the metric. Their recordings, and so their labels, differ.
        if len(editions) > 1 and (recipes or part == "eval"):
            raise UserError(f"The score files may be of {either(editions)}. Choose one with --year.")
        truth = _evaluation_truth(editions[0], ground_truth, store, given) if part == "eval" else None
        subject = outside_subject(editions, outside, truth, machines)
        judge = Judge(subject.edition, truth)
        results, outside_notes = judge_outside_runs(outside, subject, judge, progress)
    if recipes:
        runs = choose_runs(store.runs(store.dataset(subject.name, progress)), recipes)
        own, own_notes = judge_runs(runs, subject, judge)
        results |= {f"{name} (workspace)" if name in results else name: seeds for name, seeds in own.items()}
        notes += own_notes
    return rank_systems(subject, results, [*outside_notes, *notes, *judge.notes()], intervals=intervals)


def evaluate_runs(
    dataset: Dataset,
    runs: Sequence[Run],
    *,
    machines: Sequence[str] = (),
    part: Part | None = None,
    ground_truth: AnyPath | None = None,
    intervals: bool = True,
    workspace: WorkspaceLike = None,
) -> Leaderboard:
    """`evaluate` for a caller that already holds the data set and the runs."""
    if not runs:
        raise NothingToEvaluate(
            f"No system is trained for {dataset.name}. Run: dcase-asd run --recipe RECIPE --year {dataset.name}"
        )
    chosen = dataset.choose_machines(machines)
    parts = {clip.part for clip in dataset.clips if clip.split == "test" and clip.machine in chosen}
    part = _choose_part(part or ("eval" if ground_truth else None), parts, f"The prepared clips of {dataset.name}")
    if part == "eval":
        truth = _evaluation_truth(dataset.edition, ground_truth, Workspace(workspace), [])
        labels_from = truth.origin
    else:
        truth = development_truth(dataset)
        labels_from = "the test clips' names" + ("" if dataset.name in EDITIONS else " and folders")
    if not any(truth.labels.values()):
        raise NothingToEvaluate(
            f"The test clips of {dataset.name} have no labels, so there is no AUC: it measures a detector against "
            f"known faults. The verdict on each clip needs no labels, and is in {runs[0].folder / part}. To measure, "
            "sort the test clips into folders of normal and of faulty ones, and prepare the data again."
        )
    groups = [group for group in dataset.test_clips(part) if group.machine in chosen]
    subject = Subject(dataset.name, dataset.edition, part, tuple(groups), labels_from, dataset.synthetic)
    judge = Judge(dataset.edition, truth)
    results, notes = judge_runs(runs, subject, judge)
    if unlabelled := sum(
        clip.anomalous is None for group in groups for clip in dataset.test_clips("dev").get(group, ())
    ):
        notes.append(f"Test clips without a label are not counted: {unlabelled:,}.")
    return rank_systems(subject, results, [*notes, *judge.notes()], intervals=intervals)


def _choose_part(wanted: Part | None, present: set[Part], holder: str) -> Part:
    if not present:
        raise NothingToEvaluate(f"{holder} include no test clips. Add some, and run dcase-asd prepare again.")
    if wanted is None or wanted in present:
        return wanted or min(present, key=PARTS.index)
    options = "--part" if wanted == "dev" else "--part and --ground-truth"
    raise NothingToEvaluate(f"{holder} include no test clips of the part '{wanted}'. Leave out {options}.")


def _evaluation_truth(
    edition: Edition, given: AnyPath | None, store: Workspace, systems: Sequence[Path]
) -> GroundTruth:
    """The given labels, else the downloaded ones, else those beside a system's folder."""
    usual = [store.ground_truth_folder(edition.name), *(path.resolve().parent / "ground_truth" for path in systems)]
    path = given or next((folder for folder in usual if any(folder.glob("**/*.csv"))), None)
    if path is None:
        raise NothingToEvaluate(f"The evaluation clips of {edition.name} have no labels. {where_to_get(edition)}")
    return read_ground_truth(Path(path), edition)
