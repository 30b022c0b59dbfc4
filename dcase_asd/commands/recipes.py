"""`recipes`: the built-in recipes, and any recipe or trained system as a file."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any, overload

import yaml

from dcase_asd.detection.recipe.loading import builtin_recipes, load_recipe
from dcase_asd.support.errors import UserError
from dcase_asd.support.plugins import load_plugins
from dcase_asd.workspace.lookup import Lookup
from dcase_asd.workspace.records import SystemRecord
from dcase_asd.workspace.store import Workspace, WorkspaceLike


@overload
def recipes() -> dict[str, str]: ...
@overload
def recipes(
    name: str | Path,
    *,
    full: bool = ...,
    year: int | str | None = ...,
    plugins: Sequence[str | Path] = ...,
    workspace: WorkspaceLike = ...,
) -> str: ...
def recipes(
    name: str | Path | None = None,
    *,
    full: bool = False,
    year: int | str | None = None,
    plugins: Sequence[str | Path] = (),
    workspace: WorkspaceLike = None,
) -> dict[str, str] | str:
    """The summary of each built-in recipe, or the YAML text of one recipe or of a system in the workspace.

    :param full: with every setting, those left at their defaults too. A file's or a system's text always has them.
    """
    load_plugins(plugins)
    if name is None:
        return {builtin: load_recipe(builtin).summary for builtin in builtin_recipes()}
    if str(name) in builtin_recipes() and not full:
        return builtin_recipes()[str(name)].read_text("utf-8")
    store = Workspace(workspace)
    for dataset in map(store.dataset, [year] if year else store.dataset_names()):
        if system := Lookup(store, dataset, name).stored_system():
            return _system_text(system, dataset.name, [run.seed for run in store.runs(dataset) if run.system == system])
    return _yaml(load_recipe(name).model_dump(mode="json"))


def _system_text(system: SystemRecord, year: str, seeds: list[int]) -> str:
    if system.fused and "members" not in system.recipe:
        words = [*system.fused.members, "--as", system.name, "--weights", ",".join(map(str, system.fused.weights))]
        raise UserError(
            f"{system.name} fuses outside scores or other fusions, so no single recipe gives it. Repeat it with: "
            f"dcase-asd fuse {shlex.join(words)} --standardise {system.fused.standardise}"
        )
    options = "".join(" --plugin FILE" for _ in system.plugins)
    header = (
        f"# {system.name}, trained on {year} with seed {', '.join(map(str, seeds)) or 0}. To repeat it:\n"
        f"# dcase-asd run --recipe FILE --year {year} --seed {seeds[0] if seeds else 0}{options}\n"
    )
    name = system.recipe["name"].partition("+")[0]
    return header + _yaml(
        system.recipe | {"name": name} | ({"plugins": list(system.plugins)} if system.plugins else {})
    )


def _yaml(values: dict[str, Any]) -> str:
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True)
