"""From training clips to a model: the network, then the scorer, then the threshold."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np

from dcase_asd.data.dataset import Dataset, clips_fingerprint
from dcase_asd.detectors.calibration import calibrate
from dcase_asd.detectors.model import Model, bank_name, prefixed, require_finite, under
from dcase_asd.detectors.plan import Unit
from dcase_asd.errors import UserError
from dcase_asd.features.cache import FeatureCache
from dcase_asd.locks import locked
from dcase_asd.networks.specs import NetworkSpec
from dcase_asd.parallel import threaded_map
from dcase_asd.progress import Progress
from dcase_asd.scoring.base import Bank, State
from dcase_asd.training.jobs import Examples, Job, Snapshot, result_path
from dcase_asd.workspace.records import HeldOutScore, ModelRecord

_FEW_CLASSES = 3


@dataclass(frozen=True)
class Fitter:
    dataset: Dataset
    features: FeatureCache
    network_cache: Path
    device: str
    progress: Progress

    def is_trained(self, unit: Unit) -> bool:
        """Whether `fit` has all that it needs."""
        return unit.recipe.network is None or result_path(self.network_cache / unit.network_key).exists()

    def train(self, units: Sequence[Unit], *, planned: Sequence[NetworkSpec]) -> list[str]:
        """Train the networks that are not in the cache. Returns a message for each that failed."""
        missing = {unit.network_key: unit for unit in units if not self.is_trained(unit)}
        if not missing:
            return []
        from dcase_asd.devices import choose_device
        from dcase_asd.training.side_by_side import train_networks

        device = choose_device(self.device)
        with ExitStack() as stack:
            for key in sorted(missing):  # in one order, so that two commands cannot wait for each other
                stack.enter_context(locked(self.network_cache / key, missing[key].scope.name, self.progress))
            jobs = [self._job(unit) for unit in missing.values() if not self.is_trained(unit)]
            if few := [job.title for job in jobs if 0 < job.examples.shape.classes < _FEW_CLASSES]:
                self.progress.note(f"Only two classes to tell apart in {', '.join(few)}; expect weak detection.")
            return train_networks(jobs, device, self.progress, planned=planned)

    def fit(self, unit: Unit) -> Model:
        model = self._without_scorer(unit)
        arrays, held_out = dict(model.arrays), []
        banks: dict[str, list[int]] = {}
        for number, clip in enumerate(unit.clips):
            if (clip.machine, clip.section) in unit.sections:
                banks.setdefault(bank_name(unit.recipe, clip.machine, clip.section), []).append(number)
        for name, numbers in banks.items():
            state, scores = self._fit_scorer(unit, model, numbers)
            arrays |= prefixed(name, state)
            held_out += scores
        calibrations = calibrate(unit.recipe.threshold, held_out, unit.sections)
        parameters = model.network.value_count() if unit.recipe.network else unit.recipe.features.parameter_count()
        update = {"held_out": tuple(held_out), "calibrations": calibrations, "parameters": parameters}
        return Model(model.record.model_copy(update=update), arrays, self.device)

    def _fit_scorer(self, unit: Unit, model: Model, numbers: list[int]) -> tuple[State, list[HeldOutScore]]:
        from threadpoolctl import threadpool_limits

        scorer = unit.recipe.scorer
        # A network's own score needs no bank, which saves a pass over the training clips.
        clips = np.array([number for number in numbers if scorer.needs_bank or unit.folds[number] >= 0])
        features = self.features.load(unit.recipe.features, unit.clips)
        embeddings = model.embed(features, [self.dataset.group_of(clip) for clip in unit.clips], clips, self.progress)
        files = np.array([self.dataset.file(unit.clips[number]) for number in clips])
        require_finite(embeddings.sum(axis=(1, 2)), list(files), unit.recipe.name)
        folds, is_target, network = unit.folds[clips], unit.is_target[clips], under("network", model.arrays)
        scores = np.zeros(len(clips))

        def fit_without(fold: int | None) -> State:
            kept = folds != fold
            state = scorer.fit(Bank(embeddings[kept], is_target[kept], network, unit.seed))
            if fold is None:
                return state
            scores[~kept] = scorer.score(state, embeddings[~kept])
            return {}

        with threadpool_limits(1):
            state, *_ = threaded_map(fit_without, [None, *np.unique(folds[folds >= 0]).tolist()], chunk=1)
        require_finite(scores, list(files), unit.recipe.name)
        return state, [
            HeldOutScore(machine=clip.machine, section=clip.section, name=clip.name, score=score)
            for clip, score, fold in zip((unit.clips[number] for number in clips), scores, folds, strict=True)
            if fold >= 0
        ]

    def _without_scorer(self, unit: Unit) -> Model:
        libraries = ("dcase-asd", "numpy", *(["torch"] if unit.recipe.network else []))
        record = ModelRecord(
            dataset=self.dataset.name,
            seed=unit.seed,
            recipe=unit.recipe.model_dump(mode="json"),
            trained_on=unit.scope,
            training_data=clips_fingerprint(unit.clips),
            versions={library: version(library) for library in libraries},
            parameters=0,
            classes=unit.classes,
            clips=tuple((clip.machine, clip.section, clip.name) for clip in unit.clips),
            held_out=(),
            calibrations=(),
        )
        if unit.recipe.network is None:
            return Model(record, {}, self.device)
        job = self._job(unit)
        trained, shape = Snapshot.load(result_path(job.folder)), job.examples.shape
        update = {"window_frames": shape.frames, "feature_size": shape.size, "history": tuple(trained.history)}
        return Model(record.model_copy(update=update), prefixed("network", trained.arrays), self.device)

    def _job(self, unit: Unit) -> Job:
        spec = unit.recipe.network
        assert spec
        features = self.features.load(unit.recipe.features, unit.clips)
        fewest_frames, least_size = spec.smallest_window()
        frames = spec.frames or max(int(np.median(features.lengths)), fewest_frames)
        if frames < fewest_frames or features.frames.shape[1] < least_size:
            raise UserError(
                f"The network '{spec.kind}' needs windows of at least {fewest_frames} frames of {least_size} value(s), "
                f"not {frames} of {features.frames.shape[1]}. Raise network.frames or features.bands."
            )
        examples = Examples(features, unit.labels(), unit.is_target, frames, spec.hop or frames)
        folder = self.network_cache / unit.network_key
        return Job(unit.scope.name, folder, spec, unit.recipe.training, examples, unit.folds >= 0, unit.seed)
