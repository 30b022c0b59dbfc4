"""Systems from outside the workspace: any folders or zips of CSVs."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from dcase_asd.challenge.editions import Edition
from dcase_asd.challenge.ground_truth import GroundTruth
from dcase_asd.challenge.locations import files_in
from dcase_asd.challenge.system_files import SystemFiles, find_systems
from dcase_asd.data.dataset import choose_machines
from dcase_asd.evaluation.evaluator import Evaluator
from dcase_asd.evaluation.records import RunResult, TestSet
from dcase_asd.support.errors import UserError, bulleted
from dcase_asd.support.progress import Progress

_BASELINE_VARIANT = re.compile(r"(?:seed(\d{1,20}))?_?(.*)", re.S)


class OutsideRun(NamedTuple):
    name: str
    seed: int | None
    files: SystemFiles


def find_runs(paths: Sequence[Path], editions: Sequence[Edition], open_zips: ExitStack) -> list[OutsideRun]:
    """Every system below the paths, named after its folder. Their files can be read until `open_zips` is closed."""
    found: dict[tuple[Path, str, str], SystemFiles] = {}
    for path in paths:
        systems = find_systems(open_zips.enter_context(files_in(path)), editions)
        if not systems:
            raise UserError(f"{path} holds no anomaly_score_*.csv. Give the folder or zip of a system's score files.")
        found |= {(path.resolve() / files.folder, files.variant, files.part): files for files in systems}
    names = _short_names({folder for folder, _, _ in found})
    runs = []
    for (folder, variant, _), files in found.items():
        match = _BASELINE_VARIANT.fullmatch(variant)
        assert match, "every part of the pattern is optional"
        name = f"{names[folder]} {match[2]}".rstrip()
        runs.append(OutsideRun(name, int(match[1]) if match[1] else None, files))
    return runs


def common_editions(runs: Sequence[OutsideRun]) -> list[Edition]:
    """The editions that all the runs may be of."""
    years = set.intersection(*({edition.name for edition in run.files.editions} for run in runs))
    fullest = max(
        runs, key=lambda run: len(run.files.scores)
    )  # an unknown year has only the machine types of its files
    editions = [edition for edition in fullest.files.editions if edition.name in years]
    if not editions:
        found = (f"{run.name}: {either(run.files.editions)}" for run in runs)
        raise UserError(bulleted("These systems are of different editions. Evaluate one edition at a time:", found, 8))
    return editions


def either(editions: Sequence[Edition]) -> str:
    return " or ".join(edition.name for edition in editions)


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


def _short_names(folders: set[Path]) -> dict[Path, str]:
    """Each folder's name, with as many of its parents as tell it from the others."""
    depths = dict.fromkeys(folders, 1)
    while True:
        names = {folder: "/".join(folder.parts[-depth:]) for folder, depth in depths.items()}
        uses = Counter(names.values())
        if len(uses) == len(names):
            return {folder: name.encode(errors="replace").decode() for folder, name in names.items()}
        depths = {folder: depth + (uses[names[folder]] > 1) for folder, depth in depths.items()}
