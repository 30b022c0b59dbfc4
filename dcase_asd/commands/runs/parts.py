"""The channels and bands of a user's recordings that get a detector each."""

from dataclasses import replace

import numpy as np

from dcase_asd.challenge.editions import rows_by_section
from dcase_asd.commands.runs.work import Work
from dcase_asd.detection.plan import DetectorPlan
from dcase_asd.detection.training_set import FEWEST_CLIPS, audible_rows
from dcase_asd.features.base import Array
from dcase_asd.features.profile import sounds

_SAME_DECIBELS = 0.01


def parts_of(work: Work, plan: DetectorPlan) -> list[DetectorPlan]:
    """Of what all the training clips hold. A channel that is silent, or a copy of an earlier one, is left out."""
    dataset, features = work.run.dataset, plan.recipe.features
    if not dataset.has_audio:
        return [plan]
    parts = features.parts(min(c.audio.channels for c in plan.clips), min(c.audio.rate for c in plan.clips))
    if parts == [features]:
        return [plan]
    segments, sections = list(map(dataset.segment, plan.clips)), rows_by_section(plan.clips)
    spectra: dict[object, Array] = {}
    for part in (part for part in parts if part.heard == parts[0].heard):
        profiles = work.stages.profiles(part, segments)
        own = np.array([profile.spectrum for profile in sounds(profiles)])
        is_audible = all(len(audible_rows(sections[one], profiles)) >= FEWEST_CLIPS for one in plan.sections)
        if is_audible and all(np.abs(own - other).max() > _SAME_DECIBELS for other in spectra.values()):
            spectra[part.channel] = own
    kept = [part for part in parts if part.channel in spectra] or parts  # all are silent, which fitting explains
    return [replace(plan, recipe=plan.recipe.model_copy(update={"features": part})) for part in kept]
