"""`recipes`: the built-in recipes, and any recipe or trained system as a file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, overload

import yaml

from dcase_asd.detection.recipe.loading import builtin_recipes, load_recipe
from dcase_asd.support.errors import UserError, listing
from dcase_asd.support.plugins.loading import load_plugins
from dcase_asd.workspace.lookup import Lookup, split_seed
from dcase_asd.workspace.run import Run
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
    found = {}
    for dataset in map(store.dataset, [year] if year else store.dataset_names()):
        lookup = Lookup(store, dataset, name)
        if system := lookup.stored_system():
            seeds = [
                run.seed for run in store.runs(dataset) if run.system == system and lookup.seed in (None, run.seed)
            ]
            found[dataset.name] = store.run(dataset, system, seeds[0] if seeds else lookup.seed or 0), seeds
    if len({run.system.key for run, _ in found.values()}) > 1:
        raise UserError(f"{name} is another system in each of {listing(found)}. Choose one with --year.")
    if found:
        return _system_text(*next(iter(found.values())))
    return _yaml(load_recipe(split_seed(name, None)[0] or "").model_dump(mode="json"))


def _system_text(run: Run, seeds: list[int]) -> str:
    system, dataset = run.system, run.dataset
    options = "".join(" --plugin FILE" for _ in system.plugins)
    if dataset.segment_seconds is not None:
        options += f" --data DIR --segment {dataset.segment_seconds:g}"
    header = (
        f"# {system.name}, trained on {dataset.name} with seed {listing(seeds or [run.seed], 32)}. To repeat it:\n"
        f"# dcase-asd run --recipe FILE --year {dataset.name} --seed {run.seed}{options}\n"
    )
    values = system.recipe | {"name": system.recipe["name"].partition("+")[0]}
    if system.finished_members:
        values["members"] = [_spelled_out(member, run) for member in system.recipe["members"]]
    extras = {"labels": system.labels and system.labels.file, "plugins": list(system.plugins)}
    return header + _yaml(values | {key: value for key, value in extras.items() if value})


def _spelled_out(member: dict[str, Any], run: Run) -> dict[str, Any]:
    """A system's recipe in place of its name, where a fusion can train it. The file then serves in any workspace."""
    system = run.store.system(run.dataset, member["system"]) if "system" in member else None
    if system is None or "members" in system.recipe or system.labels:
        return member
    return {"recipe": system.recipe} | {key: value for key, value in member.items() if key != "system"}


def _yaml(values: dict[str, Any]) -> str:
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True)
