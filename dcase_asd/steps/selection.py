"""From what the user typed to the run that is meant."""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dcase_asd.data.dataset import Dataset
from dcase_asd.errors import UserError, listing
from dcase_asd.files import fingerprint
from dcase_asd.recipe.loading import builtin_recipes, changed, load_recipe
from dcase_asd.recipe.schema import AnyRecipe, parse_recipe
from dcase_asd.recipe.settings import parse_settings
from dcase_asd.steps.description import describe, external_models
from dcase_asd.workspace.records import SystemRecord
from dcase_asd.workspace.run import Run
from dcase_asd.workspace.store import Workspace

_LONGEST_NAME = 72
_TELLS_LITTLE_ALONE = ("kind", "rule", "recipe")


def stored_recipe(system: SystemRecord) -> AnyRecipe:
    return parse_recipe(system.recipe, f"The recipe of {system.name}")


def unchanged_recipe(system: SystemRecord) -> AnyRecipe:
    """For using a system's models, which new code or new pre-trained weights would misread."""
    recipe = stored_recipe(system)
    if fingerprint(recipe.identity()) != system.identity:
        raise UserError(
            f"The plug-in or the encoder of {system.name} has changed since it was trained. Train it again."
        )
    return recipe


def with_epochs(settings: Sequence[str], epochs: int | None) -> list[str]:
    return [*settings, *([] if epochs is None else [f"training.epochs={epochs}"])]


def define_system(
    workspace: Workspace, dataset: Dataset, recipe: str | Path | None, settings: Sequence[str] = ()
) -> SystemRecord:
    """The system that a recipe and settings make: the stored one if there is one, though nothing is stored here."""
    systems = workspace.systems(dataset)
    if recipe is None and len(systems) != 1:
        choices = dict.fromkeys([*(system.name for system in systems), *builtin_recipes()])
        raise UserError(f"Choose a recipe with --recipe: {listing(choices, 30)}. If in doubt, start with spectral-knn.")
    stored = systems[0] if recipe is None else _named(systems, recipe)
    base = stored_recipe(stored) if stored else load_recipe(recipe or "")
    values = parse_settings(settings)
    final = changed(base, values)
    identity = fingerprint(final.identity())
    if same := next((s for s in systems if (s.identity, s.recipe_name) == (identity, final.name)), None):
        return same
    inherited = [text for text in (stored.settings if stored else ()) if text.partition("=")[0].strip() not in values]
    applied = (*inherited, *(text for text in dict.fromkeys(settings) if _matters(text, base, values, final)))
    return SystemRecord(
        name=_system_name(final.name, applied, identity),
        recipe_name=final.name,
        summary=final.summary,
        settings=applied,
        recipe=final.model_dump(mode="json"),
        identity=identity,
        description=describe(final, dataset.edition),
        external_models=external_models(final),
    )


def matching_runs(
    workspace: Workspace, dataset: Dataset, recipe: str | Path | None, seed: int | None, settings: Sequence[str]
) -> list[Run]:
    """The trained runs that fit. Settings and a seed that were given to `train` need not be repeated."""
    runs = [run for run in workspace.runs(dataset) if seed in (None, run.seed)]
    if recipe is not None or settings:
        stored = _named([run.system for run in runs], recipe) if recipe and not settings else None
        wanted = stored or define_system(workspace, dataset, recipe, settings)
        exact = [run for run in runs if run.system.name == wanted.name and run.system.identity == wanted.identity]
        runs = exact or [run for run in runs if _refines(run.system, wanted, parse_settings(settings))]
    if len({run.system.name for run in runs}) == 1:
        runs = [run for run in runs if run.seed == 0] or runs
    return runs


def find_run(
    workspace: Workspace,
    dataset: Dataset,
    recipe: str | Path | None,
    *,
    seed: int | None = None,
    settings: Sequence[str] = (),
) -> Run:
    """The one trained run that is meant."""
    runs = matching_runs(workspace, dataset, recipe, seed, settings)
    if len(runs) > 1:
        raise UserError(
            f"Several runs fit: {listing((run.name for run in runs), 20)}. Choose with --recipe and --seed."
        )
    if not runs:
        raise not_trained(workspace, dataset, recipe, seed, settings)
    return runs[0]


def not_trained(
    workspace: Workspace, dataset: Dataset, recipe: str | Path | None, seed: int | None, settings: Sequence[str]
) -> UserError:
    words = ["--recipe", str(recipe or "RECIPE"), "--year", dataset.name, *(["--seed", str(seed)] if seed else [])]
    words += [word for setting in settings for word in ("--set", setting)]
    others = listing(run.name for run in workspace.runs(dataset))
    return UserError(
        f"{recipe or 'A recipe'} is not trained for {dataset.name} as it now stands. "
        f"Run: dcase-asd train {shlex.join(words)}" + (f"\nTrained so far: {others}." if others else "")
    )


def _named(systems: Sequence[SystemRecord], recipe: str | Path) -> SystemRecord | None:
    """A built-in name or a file always means the recipe as it is now, not as it was when it was trained."""
    if str(recipe) in builtin_recipes() or Path(recipe).is_file():
        return None
    return next((system for system in systems if system.name == str(recipe)), None)


def _matters(setting: str, base: AnyRecipe, values: Mapping[str, Any], final: AnyRecipe) -> bool:
    """A setting that changes nothing is not part of a system's name."""
    key = setting.partition("=")[0].strip()
    try:
        return changed(base, {other: value for other, value in values.items() if other != key}) != final
    except UserError:
        return True


def _refines(system: SystemRecord, wanted: SystemRecord, given: Mapping[str, Any]) -> bool:
    """Whether it is the wanted system with only further settings, and so not an older version of its file."""
    if system.recipe_name != wanted.recipe_name:
        return False
    settings = parse_settings(system.settings)
    if any(key not in settings or settings[key] != value for key, value in parse_settings(wanted.settings).items()):
        return False
    if any(settings.get(key, value) != value for key, value in given.items()):  # a default, asked for by its value
        return False
    try:
        return fingerprint(changed(stored_recipe(wanted), settings).identity()) == system.identity
    except UserError:
        return False


def _system_name(recipe_name: str, settings: Sequence[str], identity: str) -> str:
    name = recipe_name
    for key, _, value in sorted(setting.partition("=") for setting in settings):
        *parents, last = key.strip().split(".")
        short = parents[-1] if parents and (last in _TELLS_LITTLE_ALONE or last.isdecimal()) else last
        name += "+" + re.sub(r"[^\w.=-]+", "_", f"{short}={value.strip()}", flags=re.A).strip("._")
    return name if len(name) <= _LONGEST_NAME else f"{recipe_name}+{identity[:8]}"
