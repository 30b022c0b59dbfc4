"""The workspace's runs, judged by their up-to-date files only."""

import re
from collections.abc import Sequence

from dcase_asd.challenge.editions import Edition
from dcase_asd.challenge.ground_truth import GroundTruth, Label
from dcase_asd.data.dataset import Dataset
from dcase_asd.evaluation.evaluator import Evaluator
from dcase_asd.evaluation.official import summarise
from dcase_asd.evaluation.records import RunResult, TestSet
from dcase_asd.support.errors import listing
from dcase_asd.workspace.run import Run


def development_truth(dataset: Dataset) -> GroundTruth:
    """The labels that `prepare` found in the test clips' names and folders."""
    labels = {
        group: {clip.name: Label(clip.anomalous, clip.domain) for clip in clips if clip.anomalous is not None}
        for group, clips in dataset.test_clips("dev").items()
    }
    return GroundTruth("the prepared data", labels)


def results_of_runs(
    runs: Sequence[Run], test_set: TestSet, evaluator: Evaluator
) -> tuple[dict[str, list[RunResult]], list[str]]:
    """The results by system, and notes on the runs whose files could not be used."""
    results: dict[str, list[RunResult]] = {}
    notes = []
    for run in runs:
        files = run.files(test_set.part, with_decisions=evaluator.with_decisions)
        scores = {group: path for group, path in files.scores.items() if group in test_set.groups}
        results.setdefault(run.system.name, []).append(
            RunResult(run.seed, evaluator.sections(scores, files.decisions), run)
        )
        step = f"Run: {run.command('run')}"
        if stale := sorted({group.machine for group in files.stale if group in test_set.groups}):
            notes.append(f"{run.name}: scores for {listing(stale)} are out of date and were not used. {step}")
        elif not scores:
            notes.append(f"{run.name} has no scores for these clips yet. {step}")
    return results, notes


def development_results(run: Run, edition: Edition) -> dict[str, dict[str, float]]:
    """The `results.development_dataset` of meta.yaml, in per cent, for each machine type that is scored in full."""
    dataset = run.dataset
    sections = Evaluator(edition, development_truth(dataset)).sections(run.files("dev").scores, {})
    results = {}
    for machine in dataset.machines:
        own = [section for section in sections if section.group.machine == machine]
        if own and len(own) == sum(group.machine == machine for group in dataset.test_clips("dev")):
            metrics = vars(summarise(edition, own))
            values = {key: metrics[re.sub("^(harmonic_mean|averaged)_", "", key)] for key in edition.result_keys}
            results[machine] = {key: 100 * value for key, value in values.items() if value is not None}
    return results
