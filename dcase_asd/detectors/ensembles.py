"""Joining fitted members into one model."""

from collections.abc import Sequence

import numpy as np

from dcase_asd.data.dataset import Dataset, Scope, clips_fingerprint
from dcase_asd.detectors.calibration import calibrate
from dcase_asd.detectors.model import Model, fuse, prefixed
from dcase_asd.detectors.plan import Unit, plan
from dcase_asd.recipe.schema import AnyRecipe, Ensemble, Recipe
from dcase_asd.workspace.records import HeldOutScore, ModelRecord


def plan_files(recipe: AnyRecipe, dataset: Dataset, machines: Sequence[str], seed: int) -> dict[Scope, list[Unit]]:
    """The units in each model file. An ensemble's file holds all that its machine type needs, member by member."""
    if isinstance(recipe, Recipe):
        return {unit.scope: [unit] for unit in plan(recipe, dataset, machines, seed)}
    units = [unit for member, own in recipe.runs(seed) for unit in plan(member.recipe, dataset, dataset.machines, own)]
    if any(unit.scope == Scope() for unit in units):
        return {Scope(): units}
    return {Scope(machine): [unit for unit in units if unit.scope.machine == machine] for machine in machines}


def join(ensemble: Ensemble, members: Sequence[Model], dataset: Dataset, scope: Scope, seed: int) -> Model:
    """The threshold comes from the fused scores of the clips that every member held out."""
    sections = sorted({section for member in members for section in member.thresholds})
    held_out = []
    for section in sections:
        chosen = [member for member in members if section in member.thresholds]
        by_name = [{c.name: c.score for c in m.record.held_out if (c.machine, c.section) == section} for m in chosen]
        names = sorted(set.intersection(*map(set, by_name)))
        fused = fuse(ensemble, chosen, section, [np.array([scores[name] for name in names]) for scores in by_name])
        held_out += [
            HeldOutScore(machine=section[0], section=section[1], name=name, score=score)
            for name, score in zip(names, fused, strict=True)
        ]
    record = ModelRecord(
        dataset=dataset.name,
        seed=seed,
        recipe=ensemble.model_dump(mode="json"),
        trained_on=scope,
        training_data=clips_fingerprint(dataset.training_clips(scope)),
        versions={library: number for member in members for library, number in member.record.versions.items()},
        parameters=max(sum(m.record.parameters for m in members if section in m.thresholds) for section in sections),
        held_out=tuple(held_out),
        calibrations=calibrate(ensemble.threshold, held_out, sections),
        members=tuple(member.record for member in members),
    )
    arrays = [prefixed(f"member{number}", member.arrays) for number, member in enumerate(members)]
    return Model(record, {name: array for some in arrays for name, array in some.items()}, members[0].device)
