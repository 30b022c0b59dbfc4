"""Systems from outside the workspace: any folders or zips of CSVs."""

from collections.abc import Sequence

from dcase_asd.challenge.editions import Edition
from dcase_asd.challenge.ground_truth import GroundTruth
from dcase_asd.challenge.system_files import OutsideRun, either
from dcase_asd.data.dataset import choose_machines
from dcase_asd.evaluation.evaluator import Evaluator
from dcase_asd.evaluation.records import RunResult, TestSet
from dcase_asd.support.progress import Progress


def outside_test_set(
    editions: Sequence[Edition], runs: Sequence[OutsideRun], truth: GroundTruth | None, machines: Sequence[str]
) -> TestSet:
    """A system should cover all that the ground truth covers, or without one the whole part."""
    part, scored = runs[0].files.part, {group for run in runs for group in run.files.scores}
    expected = [group for group in editions[0].groups(part) if not truth or group in truth.labels or group in scored]
    chosen = choose_machines(machines, sorted({group.machine for group in expected}))
    groups = tuple(group for group in expected if group.machine in chosen)
    return TestSet(either(editions), editions[0], part, groups, truth.origin if truth else "the test clips' names")


def results_of_outside_runs(
    runs: Sequence[OutsideRun], test_set: TestSet, evaluator: Evaluator, progress: Progress
) -> tuple[dict[str, list[RunResult]], list[str]]:
    """The results by system, and notes on the systems that have none."""
    results: dict[str, list[RunResult]] = {}
    notes = []
    with progress.task("Reading score files", len(runs)) as task:
        for done, run in enumerate(runs, 1):
            scores = {group: file for group, file in run.files.scores.items() if group in test_set.groups}
            results.setdefault(run.name, []).append(
                RunResult(run.seed, evaluator.sections(scores, run.files.decisions))
            )
            if not scores:
                notes.append(f"{run.name} has no scores for the chosen machine types.")
            task.update(done)
    return results, notes
