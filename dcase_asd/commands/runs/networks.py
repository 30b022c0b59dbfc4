"""Training the networks of a plan, and keeping them in the cache."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from dcase_asd.commands.runs.work import Work
from dcase_asd.detection.fitting import TrainedNetwork
from dcase_asd.detection.plan import DetectorPlan
from dcase_asd.features.added_noise import AddedNoise
from dcase_asd.features.feature_set import FeatureSet
from dcase_asd.networks.training.jobs import Examples, Job, Snapshot, result_path
from dcase_asd.support.errors import UserError
from dcase_asd.support.files import locked
from dcase_asd.workspace.training_log import TrainingLog

_FEW_CLASSES = 3


def needs_training(work: Work, plan: DetectorPlan) -> bool:
    return plan.recipe.network is not None and Snapshot.load(result_path(_folder(work, plan))) is None


def train_missing_networks(work: Work, plans: Sequence[DetectorPlan]) -> list[str]:
    """Returns a message for each network that failed. Those that were trained already only go into the run's log."""
    by_folder = {_folder(work, plan): plan for plan in plans if plan.recipe.network}
    if not by_folder:
        return []
    with closing(TrainingLog(work.run, {folder: plan.title for folder, plan in by_folder.items()})) as log:
        missing = [plan for plan in by_folder.values() if needs_training(work, plan)]
        failures = _train(work, missing, log) if missing else []
        for folder in by_folder:
            log.update(folder)
    return failures


def _train(work: Work, plans: Sequence[DetectorPlan], log: TrainingLog) -> list[str]:
    from dcase_asd.networks.training.side_by_side import train_networks
    from dcase_asd.support.devices import choose_device

    device, progress = choose_device(work.request.device), work.request.progress
    folders = {_folder(work, plan): (plan, "") for plan in plans}
    # This lock also makes trainings of other lengths wait, so that each can start from what the last has kept.
    folders |= {_kept_epochs(work, plan): (plan, ", kept epochs") for plan in plans if plan.recipe.training.keep_epochs}
    with ExitStack() as stack:
        for folder in sorted(folders):  # in one order, so that two commands cannot wait for each other
            stack.enter_context(locked(folder, folders[folder][0].title, progress))
        jobs = [_with_noise(work, plan, _job(work, plan)) for plan in plans if needs_training(work, plan)]
        for folder, (plan, what) in folders.items():
            kind = plan.recipe.network and plan.recipe.network.kind
            work.cache.describe(folder, f"{kind}, {work.run.dataset.name}, {plan.scope.name}, seed {plan.seed}{what}")
        for job in jobs:
            if result_path(job.folder).exists():
                work.cache.discard(result_path(job.folder))
        if few := [job.title for job in jobs if 0 < job.examples.shape.classes < _FEW_CLASSES]:
            progress.note(f"Only two classes to tell apart in {', '.join(few)}; expect weak detection.")
        planned = [one.recipe.network for model in work.plan for one in model.detectors if one.recipe.network]
        return train_networks(jobs, device, progress, planned=planned, log_epochs=log.update)


def trained_network(work: Work, plan: DetectorPlan) -> TrainedNetwork | None:
    if plan.recipe.network is None:
        return None
    job = _job(work, plan)
    snapshot = Snapshot.load(result_path(job.folder))
    assert snapshot, "it was trained"
    return TrainedNetwork(snapshot, job.examples.shape)


def _folder(work: Work, plan: DetectorPlan) -> Path:
    return work.cache.folder("networks", work.training_set(plan).network_key)


def _kept_epochs(work: Work, plan: DetectorPlan) -> Path:
    return work.cache.folder("networks", work.training_set(plan).kept_epochs_key)


def _job(work: Work, plan: DetectorPlan) -> Job:
    spec, training = plan.recipe.network, work.training_set(plan)
    assert spec
    spec.full_version()  # reports a missing checkpoint before any features are extracted
    features = work.stages.features(plan.recipe.features, [work.run.dataset.segment(c) for c in training.clips])
    fewest_frames, least_size = spec.smallest_window()
    frames = spec.frames or max(int(np.median(features.lengths)), fewest_frames)
    if frames < fewest_frames or features.size < least_size:
        raise UserError(
            f"The network '{spec.kind}' needs windows of at least {fewest_frames} frames of {least_size} value(s), "
            f"not {frames} of {features.size}. Raise network.frames or features.bands."
        )
    channels = len(plan.recipe.features.channel_numbers)
    examples = Examples(features, training.labels(), training.is_target, frames, spec.hop or frames, channels)
    folder, unused = _folder(work, plan), training.with_relatives(training.held_out)
    job = Job(plan.title, folder, spec, plan.recipe.training, examples, training.held_out, plan.seed, unused)
    return replace(job, kept_epochs=_kept_epochs(work, plan))


def _with_noise(work: Work, plan: DetectorPlan, job: Job) -> Job:
    """A machine type whose supplemental clips are of another kind gets none."""
    dataset, recipe = work.run.dataset, plan.recipe
    if not recipe.training.needs_noise_clips:
        return job
    steps = recipe.training.supplemental_noises
    if not any(clip.split == "noise" for clip in dataset.supplemental):
        lack = f"The recipe adds supplemental noise, but {dataset.name} has no such clips in supplemental/."
        if not steps or any(step.required for step in steps):
            raise UserError(lack)
        work.request.progress.note(f"{lack} {job.title} is trained without.")
    if not (clips := [dataset.segment(clip) for clip in dataset.supplemental_clips(plan.scope, "noise")]):
        return job

    def unlabelled(features: FeatureSet) -> Examples:
        classes, is_target = np.zeros((len(features), 0), np.float32), np.zeros(len(features), bool)
        return job.examples._replace(features=features, classes=classes, is_target=is_target)

    job = replace(job, noise=unlabelled(work.stages.features(recipe.features, clips)))
    if not recipe.adds_noise_to_audio:
        return job
    segments = [dataset.segment(clip) for clip in work.training_set(plan).clips]
    noises = (AddedNoise(recipe.features, clips, steps[0].snr, copy) for copy in range(steps[0].copies))
    return replace(job, noisy=unlabelled(FeatureSet.joined([work.stages.noisy_features(n, segments) for n in noises])))
