"""Fitting a detector's scorer and thresholds on the embeddings of its training clips."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import NamedTuple

import numpy as np

from dcase_asd.challenge.editions import Section
from dcase_asd.data.dataset import Clip
from dcase_asd.detection.detector import Detector, add_prefix, bank_name, require_finite, strip_prefix
from dcase_asd.detection.domains import DomainClassifier
from dcase_asd.detection.recipe.schema import NOT_IN_A_MODEL
from dcase_asd.detection.records import DetectorRecord, SectionSound, StoredInput, TrainingClip
from dcase_asd.detection.scorers.base import Bank
from dcase_asd.detection.table import HeldOutScore
from dcase_asd.detection.thresholds import calibrate
from dcase_asd.detection.training_set import TrainingSet
from dcase_asd.features.base import Embeddings
from dcase_asd.features.profile import sounds
from dcase_asd.monitoring.usual_sound import UsualSound
from dcase_asd.networks.specs import Shape, State
from dcase_asd.networks.training.jobs import Snapshot

_MOST_UNUSUAL = (5, 10)  # that are named: a quarter of the clips, within these bounds


class TrainedNetwork(NamedTuple):
    snapshot: Snapshot
    shape: Shape


class FittedBank(NamedTuple):
    state: State
    held_out: list[HeldOutScore]


def without_scorer(training: TrainingSet, network: TrainedNetwork | None, filters: State, device: str) -> Detector:
    """A detector that can embed clips, but cannot yet score them."""
    plan, recipe = training.plan, training.plan.recipe
    libraries = ["dcase-asd", "numpy", "torch"] if network else ["dcase-asd", "numpy"]
    record = DetectorRecord(
        rules=training.rules,
        seed=plan.seed,
        recipe=recipe.model_dump(mode="json", exclude=NOT_IN_A_MODEL),
        components={part.family: part.full_version() for part in recipe.components},
        trained_on=plan.scope,
        training_data=training.dataset.training_fingerprint(plan.scope, recipe.inputs(training.rules)),
        versions={library: version(library) for library in libraries},
        parameters=0,
        classes=training.classes,
        window_frames=network.shape.frames if network else 0,
        feature_size=network.shape.size if network else 0,
        history=tuple(network.snapshot.history) if network else (),
        clips=tuple(TrainingClip(clip.machine, clip.section, clip.name) for clip in training.clips),
        stored=StoredInput.of(training.profiles),
        held_out=(),
        calibrations=(),
    )
    arrays = add_prefix("filters", filters) | add_prefix("network", network.snapshot.arrays if network else {})
    return Detector(record, recipe, arrays, device)


def clips_by_bank(training: TrainingSet) -> dict[str, list[int]]:
    """The positions of the training clips that each of the scorer's banks needs."""
    recipe = training.plan.recipe
    banks: dict[str, list[int]] = {}
    for row, clip in enumerate(training.clips):
        # A network's own score needs only the held-out clips, which saves a pass over the others.
        if (recipe.scorer.needs_bank or training.held_out[row]) and Section.of(clip) in training.plan.sections:
            banks.setdefault(bank_name(recipe, Section.of(clip)), []).append(row)
    return banks


def fit_bank(training: TrainingSet, detector: Detector, rows: list[int], embeddings: Embeddings) -> FittedBank:
    """Fit the scorer on all these clips, and score each fold with a scorer that was fitted without it."""
    from threadpoolctl import threadpool_limits

    plan, clips = training.plan, [training.clips[row] for row in rows]
    scorer, paths = plan.recipe.scorer, [clip.path for clip in clips]
    require_finite(embeddings.sum(axis=(1, 2)), paths, plan.recipe.name)
    bank = Bank(embeddings, training.is_target[rows], strip_prefix("network", detector.arrays), plan.seed)
    with threadpool_limits(1):
        state, scores = scorer.fit_with_held_out(bank, training.splits(training.folds, rows))
    require_finite(scores, paths, plan.recipe.name)
    held_out = [
        HeldOutScore.of(clip, score, bool(training.folds.for_target_only[row]))
        for row, clip, score in zip(rows, clips, scores, strict=True)
        if training.held_out[row]
    ]
    return FittedBank(state, held_out)


def with_scorer(
    training: TrainingSet, detector: Detector, banks: dict[str, FittedBank], unusualness: dict[Clip, float] | None
) -> Detector:
    """The finished detector, with its thresholds.

    :param unusualness: of the training clips. Without it, the held-out scores tell which are the most unusual.
    """
    arrays = dict(detector.arrays)
    for name, bank in banks.items():
        arrays |= add_prefix(name, bank.state)
    held_out = tuple(score for bank in banks.values() for score in bank.held_out)
    ranked: Sequence[Clip | HeldOutScore] = sorted(held_out, key=lambda clip: -clip.score)
    if unusualness:
        ranked = sorted(unusualness, key=unusualness.__getitem__, reverse=True)
    plan, recipe = training.plan, training.plan.recipe
    results = {
        "held_out": held_out,
        "calibrations": calibrate(recipe.threshold, held_out, plan.sections),
        "parameters": detector.network.value_count() if recipe.network else recipe.features.parameter_count(),
        "sounds": tuple(_section_sound(training, section, ranked) for section in plan.sections),
    }
    return replace(detector, record=detector.record.model_copy(update=results), arrays=arrays)


def _section_sound(training: TrainingSet, section: Section, ranked: Sequence[Clip | HeldOutScore]) -> SectionSound:
    def names(clips: Sequence[Clip | HeldOutScore]) -> tuple[str, ...]:
        return tuple(clip.name for clip in clips if Section.of(clip) == section)

    rows = [row for row in training.sections[section] if training.clips[row].split == "train"]
    profiles = [training.profiles[row] for row in rows]
    return SectionSound(
        machine=section.machine,
        section=section.number,
        usual=UsualSound.of(sounds(profiles), (training.clips[row].audio.rate for row in rows))
        if sounds(profiles)
        else None,
        domains=DomainClassifier.fit(np.array([profile.outline for profile in profiles]), training.is_target[rows]),
        silent=names(training.silent),
        copies=names(training.copies),
        most_unusual=names(ranked)[: np.clip(len(rows) // 4, *_MOST_UNUSUAL)],
    )
