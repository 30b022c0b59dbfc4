"""The record of a fused system, made from those of its members."""

from collections.abc import Sequence
from typing import Any

from dcase_asd.commands.fusing.members import Member
from dcase_asd.data.dataset import Inputs
from dcase_asd.support.files import fingerprint
from dcase_asd.workspace.description import joined_description
from dcase_asd.workspace.records import Description, FusedSystem, SystemRecord

_OUTSIDE = Description(acoustic_features="outside system", machine_learning_method="outside system")


def fused_system(name: str, members: Sequence[Member], fused: FusedSystem) -> SystemRecord:
    systems = [member.run.system for member in members if member.run]
    on_test = fused.standardise == "test"
    decision = f"weighted average of scores standardised on {'the test clips' if on_test else 'normal training clips'}"
    descriptions = [member.run.system.description if member.run else _OUTSIDE for member in members]
    summary = f"A {decision}: {', '.join(member.name for member in members)}"
    return SystemRecord(
        name=name,
        recipe_name=name,
        summary=summary,
        settings=(),
        recipe={
            "name": name,
            "summary": summary,
            **_as_ensemble(members, fused),
            "threshold": fused.threshold.model_dump(),
        },
        identity=fingerprint(fused.model_dump(mode="json")),
        description=joined_description(
            descriptions, decision + (", tuned on the development set" if fused.caveat else "")
        ),
        external_models=tuple(dict.fromkeys(model for system in systems for model in system.external_models)),
        inputs=Inputs.joined([Inputs(), *(system.inputs for system in systems)]),
        plugins=tuple(dict.fromkeys(plugin for system in systems for plugin in system.plugins)),
        is_opaque=len(systems) < len(members) or any(system.is_opaque for system in systems),
        fused=fused,
    )


def _as_ensemble(members: Sequence[Member], fused: FusedSystem) -> dict[str, Any]:
    """The members of an ensemble recipe that gives the same scores, if there is such a recipe."""
    runs = [member.run for member in members if member.run and "features" in member.run.system.recipe]
    if len(runs) < len(members) or fused.standardise == "test":
        return {}
    pairs = zip(runs, fused.weights, strict=True)
    return {"members": [{"recipe": run.system.recipe, "seeds": [run.seed], "weight": w} for run, w in pairs if w]}
