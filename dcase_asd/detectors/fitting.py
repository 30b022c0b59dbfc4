"""Fitting a detector's scorer and thresholds on the embeddings of its training clips."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import NamedTuple

import numpy as np

from dcase_asd.challenge.editions import Edition, Section
from dcase_asd.data.dataset import clips_fingerprint
from dcase_asd.detectors.arrays import add_prefix, strip_prefix
from dcase_asd.detectors.calibration import calibrate
from dcase_asd.detectors.detector import Detector, bank_name, require_finite
from dcase_asd.detectors.folds import NEVER_HELD_OUT
from dcase_asd.detectors.plan import DetectorPlan
from dcase_asd.detectors.records import DetectorRecord, HeldOutScore, TrainingClip
from dcase_asd.networks.specs import Shape
from dcase_asd.parallel import threaded_map
from dcase_asd.scoring.base import Bank, Embeddings, State
from dcase_asd.training.jobs import Snapshot


class TrainedNetwork(NamedTuple):
    snapshot: Snapshot
    shape: Shape


class FittedBank(NamedTuple):
    state: State
    held_out: list[HeldOutScore]


def without_scorer(plan: DetectorPlan, edition: Edition, network: TrainedNetwork | None, device: str) -> Detector:
    """A detector that can embed clips, but cannot yet score them."""
    recipe = plan.recipe
    libraries = ["dcase-asd", "numpy", "torch"] if network else ["dcase-asd", "numpy"]
    record = DetectorRecord(
        edition=edition,
        seed=plan.seed,
        recipe=recipe.model_dump(mode="json"),
        components={part.family: part.full_version() for part in recipe.components},
        trained_on=plan.scope,
        training_data=clips_fingerprint(plan.clips),
        versions={library: version(library) for library in libraries},
        parameters=0,
        classes=plan.classes,
        window_frames=network.shape.frames if network else 0,
        feature_size=network.shape.size if network else 0,
        history=tuple(network.snapshot.history) if network else (),
        clips=tuple(TrainingClip(clip.machine, clip.section, clip.name) for clip in plan.clips),
        held_out=(),
        calibrations=(),
    )
    filters = {bank.name: recipe.features.filters(bank).weights for bank in recipe.features.mel_banks()}
    arrays = add_prefix("filters", filters) | add_prefix("network", network.snapshot.arrays if network else {})
    return Detector(record, recipe, arrays, device)


def clips_by_bank(plan: DetectorPlan) -> dict[str, list[int]]:
    """The numbers of the training clips that each of the scorer's banks needs."""
    banks: dict[str, list[int]] = {}
    for number, clip in enumerate(plan.clips):
        # A network's own score needs only the held-out clips, which saves a pass over the others.
        is_needed = plan.recipe.scorer.needs_bank or plan.folds[number] != NEVER_HELD_OUT
        if is_needed and Section.of(clip) in plan.sections:
            banks.setdefault(bank_name(plan.recipe, Section.of(clip)), []).append(number)
    return banks


def fit_bank(plan: DetectorPlan, detector: Detector, numbers: Sequence[int], embeddings: Embeddings) -> FittedBank:
    """Fit the scorer on all these clips, and score each fold with a scorer that was fitted without it."""
    from threadpoolctl import threadpool_limits

    scorer, clips = plan.recipe.scorer, [plan.clips[number] for number in numbers]
    folds, is_target = plan.folds[numbers], plan.is_target[numbers]
    network = strip_prefix("network", detector.arrays)
    paths = [clip.path for clip in clips]
    require_finite(embeddings.sum(axis=(1, 2)), paths, plan.recipe.name)
    scores = np.zeros(len(clips))

    def fit_without(fold: int | None) -> State:
        kept = folds != fold
        state = scorer.fit(Bank(embeddings[kept], is_target[kept], network, plan.seed))
        if fold is None:
            return state
        scores[~kept] = scorer.score(state, embeddings[~kept])
        return {}

    with threadpool_limits(1):
        state, *_ = threaded_map(fit_without, [None, *sorted(set(folds.tolist()) - {NEVER_HELD_OUT})], chunk=1)
    require_finite(scores, paths, plan.recipe.name)
    held_out = [
        HeldOutScore(
            machine=clip.machine,
            section=clip.section,
            name=clip.name,
            domain=clip.domain,
            recording=clip.digest,
            score=score,
        )
        for clip, score, fold in zip(clips, scores, folds, strict=True)
        if fold != NEVER_HELD_OUT
    ]
    return FittedBank(state, held_out)


def with_scorer(plan: DetectorPlan, detector: Detector, banks: dict[str, FittedBank]) -> Detector:
    """The finished detector, with its thresholds."""
    arrays = dict(detector.arrays)
    for name, bank in banks.items():
        arrays |= add_prefix(name, bank.state)
    held_out = tuple(score for bank in banks.values() for score in bank.held_out)
    recipe = plan.recipe
    results = {
        "held_out": held_out,
        "calibrations": calibrate(recipe.threshold, held_out, plan.sections),
        "parameters": detector.network.value_count() if recipe.network else recipe.features.parameter_count(),
    }
    return replace(detector, record=detector.record.model_copy(update=results), arrays=arrays)
