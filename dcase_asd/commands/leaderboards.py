"""From the score files of one test set, and its labels, to a leaderboard."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from pathlib import Path

from dcase_asd.challenge.edition_file import read_edition
from dcase_asd.challenge.editions import PARTS, Edition, Part
from dcase_asd.challenge.ground_truth import GroundTruth, read_ground_truth, where_to_get
from dcase_asd.challenge.system_files import common_editions, either, find_runs
from dcase_asd.data.dataset import Dataset
from dcase_asd.detection.recipe.loading import RecipeLike
from dcase_asd.evaluation.evaluator import Evaluator
from dcase_asd.evaluation.outside import outside_test_set, results_of_outside_runs
from dcase_asd.evaluation.ranking import rank_systems, set_against
from dcase_asd.evaluation.records import Leaderboard, NothingToEvaluate, TestSet
from dcase_asd.evaluation.workspace_runs import development_truth, results_of_runs
from dcase_asd.support.errors import UserError, unknown
from dcase_asd.support.files import AnyPath, as_paths
from dcase_asd.support.progress import SILENT, Progress
from dcase_asd.workspace.lookup import Lookup
from dcase_asd.workspace.run import Run
from dcase_asd.workspace.store import Workspace, WorkspaceLike


@dataclass(frozen=True)
class EvaluationRequest:
    """Which systems to evaluate, and on which clips."""

    paths: AnyPath | Sequence[AnyPath] = ()
    _: KW_ONLY
    year: int | str | None = None
    edition: AnyPath | None = None  # a file with the rules for `paths`
    recipes: Sequence[RecipeLike] = ()
    machines: Sequence[str] = ()
    part: Part | None = None
    ground_truth: AnyPath | None = None
    intervals: bool = True
    against: str | None = None
    workspace: WorkspaceLike = None
    progress: Progress = SILENT

    def __post_init__(self) -> None:
        if self.against and not self.intervals:
            raise UserError("--against needs the intervals. Leave out --no-intervals.")

    @cached_property
    def store(self) -> Workspace:
        return Workspace(self.workspace, trusts_times=True)

    @property
    def outside(self) -> list[Path]:
        return as_paths(self.paths)


def leaderboard_for(request: EvaluationRequest, with_decisions: bool = True) -> Leaderboard:
    if request.outside:
        return with_leads_against(_evaluate_outside_systems(request, with_decisions), request)
    dataset = request.store.dataset_to_evaluate(request.year)
    if request.edition:
        dataset = replace(dataset, rules=read_edition(Path(request.edition), dataset.name))
    runs = _chosen_runs(request, dataset)
    if request.recipes and request.against:
        runs = distinct_runs([*runs, *runs_of_closest(request.store, dataset, request.against)])
    return with_leads_against(evaluate_runs(request, dataset, runs, with_decisions), request)


def with_leads_against(board: Leaderboard, request: EvaluationRequest) -> Leaderboard:
    if (name := request.against) is None:
        return board
    names = [system.name for system in board.systems]
    if name not in names and (run := next(filter(None, (one.runs[0].run for one in board.systems)), None)):
        name = next((one.system.name for one in runs_of_closest(request.store, run.dataset, name)), name)
    if name not in names:
        raise UserError(f"--against: {unknown('system', name, names)}")
    return set_against(board, name)


def runs_of_closest(store: Workspace, dataset: Dataset, name: str) -> list[Run]:
    """Every seed of the one system that the name means, if there is one."""
    lookup = Lookup(store, dataset, name)
    if lookup.seed is not None:
        raise UserError(f"--against {name}: a system is compared with all its seeds, so leave out @{lookup.seed}.")
    return lookup.runs_of_closest_system


def distinct_runs(runs: Sequence[Run]) -> list[Run]:
    return list({run.folder: run for run in runs}.values())


def evaluate_runs(
    request: EvaluationRequest, dataset: Dataset, runs: Sequence[Run], with_decisions: bool = True
) -> Leaderboard:
    if not runs:
        raise NothingToEvaluate(
            f"No system is trained for {dataset.name}. Run: dcase-asd run --recipe RECIPE --year {dataset.name}"
        )
    chosen = dataset.choose_machines(request.machines)
    parts = {clip.part for clip in dataset.clips if clip.split == "test" and clip.machine in chosen}
    wanted = request.part or ("eval" if request.ground_truth else None)
    part = _choose_part(wanted, parts, f"The prepared clips of {dataset.name}")
    if part == "eval" and isinstance(dataset.rules, Edition):
        truth = _evaluation_truth(request, dataset.rules)
        labels_from = truth.origin
    else:
        truth = development_truth(dataset)
        labels_from = "the test clips' names" + ("" if dataset.rules.has_official_names else " and folders")
    if not any(truth.labels.values()):
        raise NothingToEvaluate(
            f"The test clips of {dataset.name} have no labels, so there is no AUC: it measures a detector against "
            f"known faults. The verdict on each clip needs no labels, and is in {runs[0].folder / part}. To measure, "
            "sort the test clips into folders of normal and of faulty ones, and prepare the data again."
        )
    groups = [group for group in dataset.test_clips(part) if group.machine in chosen]
    test_set = TestSet(dataset.name, dataset.rules, part, tuple(groups), labels_from, dataset.synthetic)
    evaluator = Evaluator(dataset.rules, truth, with_decisions)
    results, notes = results_of_runs(runs, test_set, evaluator)
    development_clips = [clip for group in groups for clip in dataset.test_clips("dev").get(group, ())]
    if unlabelled := sum(clip.anomalous is None for clip in development_clips):
        notes.append(f"Test clips without a label are not counted: {unlabelled:,}.")
    return rank_systems(test_set, results, [*notes, *evaluator.notes()], intervals=request.intervals)


def _evaluate_outside_systems(request: EvaluationRequest, with_decisions: bool) -> Leaderboard:
    store = request.store
    with ExitStack() as open_zips:
        found = find_runs(request.outside, store.editions(request.year, request.edition), open_zips)
        parts = {run.files.part for run in found}
        wanted = request.part or ("eval" if request.ground_truth and "eval" in parts else None)
        part = _choose_part(wanted, parts, "The score files")
        notes = [f"There are score files of the other part too. See them with --part {p}." for p in parts - {part}]
        outside = [run for run in found if run.files.part == part]
        editions = common_editions(outside)
        if request.recipes:
            editions = [edition for edition in editions if edition.name in store.dataset_names()] or editions
        # Editions that share development names share the metric. Their recordings, and so their labels, differ.
        if len(editions) > 1 and (request.recipes or part == "eval"):
            raise UserError(f"The score files may be of {either(editions)}. Choose one with --year.")
        truth = _evaluation_truth(request, editions[0]) if part == "eval" else None
        test_set = outside_test_set(editions, outside, truth, request.machines)
        evaluator = Evaluator(test_set.rules, truth, with_decisions)
        results, outside_notes = results_of_outside_runs(outside, test_set, evaluator, request.progress)
    if request.recipes:
        runs = _chosen_runs(request, store.dataset_to_evaluate(test_set.name))
        own, own_notes = results_of_runs(runs, test_set, evaluator)
        results |= {f"{name} (workspace)" if name in results else name: seeds for name, seeds in own.items()}
        notes += own_notes
    return rank_systems(test_set, results, [*outside_notes, *notes, *evaluator.notes()], intervals=request.intervals)


def _chosen_runs(request: EvaluationRequest, dataset: Dataset) -> list[Run]:
    if not request.recipes:
        return request.store.runs(dataset)
    return distinct_runs(
        [run for name in request.recipes for run in Lookup(request.store, dataset, name).trained_runs()]
    )


def _choose_part(wanted: Part | None, present: set[Part], holder: str) -> Part:
    if not present:
        raise NothingToEvaluate(f"{holder} include no test clips. Add some, and run dcase-asd prepare again.")
    if wanted is None or wanted in present:
        return wanted or min(present, key=PARTS.index)
    options = "--part" if wanted == "dev" else "--part and --ground-truth"
    raise NothingToEvaluate(f"{holder} include no test clips of the part '{wanted}'. Leave out {options}.")


def _evaluation_truth(request: EvaluationRequest, edition: Edition) -> GroundTruth:
    """The given labels, else the downloaded ones, else those beside a system's folder."""
    beside = [path.resolve().parent / "ground_truth" for path in request.outside]
    usual = [request.store.ground_truth_folder(edition.name), *beside]
    path = request.ground_truth or next((folder for folder in usual if any(folder.glob("**/*.csv"))), None)
    if path is None:
        raise NothingToEvaluate(f"The evaluation clips of {edition.name} have no labels. {where_to_get(edition)}")
    return read_ground_truth(Path(path), edition)
