"""What a name means in a workspace. Every command asks here.

A name stands for the system of that name, and for all systems of the recipe of that name. A recipe's file stands for
the systems of its present content. `@SEED` and settings narrow that down. Where one run is needed, it is the closest.
"""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from dcase_asd.data.dataset import Dataset
from dcase_asd.detection.recipe.loading import RecipeLike, builtin_recipes, changed, load_recipe, recipe_values
from dcase_asd.detection.recipe.schema import AnyRecipe
from dcase_asd.detection.recipe.settings import parse_settings, with_settings
from dcase_asd.support.errors import UserError, listing, unknown
from dcase_asd.support.progress import SILENT, Progress
from dcase_asd.workspace.definitions import Definer, Definition, has_identity, unchanged_recipe
from dcase_asd.workspace.records import SystemRecord
from dcase_asd.workspace.run import Run
from dcase_asd.workspace.store import Workspace

_VERSION = re.compile(r"\.v(\d+)$")


def split_seed(name: RecipeLike | None, seed: int | None) -> tuple[RecipeLike | None, int | None]:
    match = re.fullmatch(r"(.+)@([0-9]+)", name) if isinstance(name, str) and not os.path.exists(name) else None  # noqa: PTH110
    if match and seed not in (None, int(match[2])):
        raise UserError(f"{name} and --seed {seed} give two seeds. Keep one.")
    name, seed = (match[1], int(match[2])) if match else (name, seed)
    if seed is not None and not 0 <= seed < 2**32:
        raise UserError(f"A seed is a whole number from 0 to {2**32 - 1}, and not {seed}.")
    return name, seed


class Lookup:
    def __init__(
        self,
        store: Workspace,
        dataset: Dataset,
        name: RecipeLike | None,
        settings: Sequence[str] = (),
        seed: int | None = None,
        progress: Progress = SILENT,
    ) -> None:
        self.store, self.dataset, self.settings, self.progress = store, dataset, settings, progress
        self.name, self.seed = split_seed(name, seed)
        self.is_builtin = str(self.name).lower() in builtin_recipes()

    @cached_property
    def runs(self) -> list[Run]:
        """Every trained run that the name stands for."""
        names = {system.name for system in self.systems}
        return [run for run in self._all_runs if self.seed in (None, run.seed) and run.system.name in names]

    @cached_property
    def runs_of_closest_system(self) -> list[Run]:
        system = self._closest([run.system for run in self.runs], self._wanted) if self.runs else None
        return [run for run in self.runs if run.system == system]

    @cached_property
    def closest_run(self) -> Run | None:
        """Settings and a seed that were given to `train` need not be repeated. It says what it has chosen."""
        if not (runs := self.runs_of_closest_system):
            return None
        if len(runs) > 1 and runs[0].seed != 0:
            raise UserError(f"Several runs fit: {listing(map(_address, runs), 20)}. Choose one with --recipe.")
        if len(self.runs) > 1 or (runs[0].seed and self.seed is None):
            self.progress.note(f"Using {_address(runs[0])}{_others(self.runs, runs[0])}.")
        return runs[0]

    def trained_run(self) -> Run:
        if self.closest_run is None:
            raise self.not_trained()
        return self.closest_run

    def trained_runs(self) -> list[Run]:
        if not self.runs:
            raise self.not_trained()
        return self.runs

    @cached_property
    def systems(self) -> list[SystemRecord]:
        """Every stored system that the name stands for, trained or not."""
        if (wanted := self._wanted) is None:
            return self._called
        family = [one for one in self._stored if one.recipe_name == wanted.recipe.name and self._has_settings(one)]
        return family if self.is_builtin else [one for one in family if _is_variant(one, wanted)]

    @cached_property
    def definition(self) -> Definition:
        """The system to train: a recipe as it is now, or else the closest stored one, with the settings."""
        return self._define(Definer(self.store, self.dataset))

    def stored_definition(self) -> Definition:
        """The same, once it is stored."""
        system = self.definition.system
        if system in self._stored:
            return self.definition
        add = partial(self.store.add_system, self.dataset, progress=self.progress)
        stored = self._define(Definer(self.store, self.dataset, add))
        if stored.system.name != system.name and self.is_builtin:
            self.progress.note(
                f"{system.recipe_name} has changed since {system.name} was trained, so it is trained as "
                f"{stored.system.name}. The earlier system is kept; use it with --recipe {system.name}.v1"
            )
        return stored

    def stored_system(self) -> SystemRecord | None:
        """The closest one; None for a built-in recipe, a file or an unknown name."""
        return self._closest(self._called, None) if self._called and not self._is_recipe else None

    def recipe_of(self, system: SystemRecord) -> AnyRecipe:
        is_loaded = self._is_recipe and system == self.definition.system
        return self.definition.recipe if is_loaded else unchanged_recipe(system)

    def not_trained(self) -> UserError:
        if self.name and not (self._is_recipe or self._called):
            return UserError(
                f"{unknown('recipe', str(self.name), self._choices())} A recipe may also be the path of a YAML file."
            )
        name = self.name if isinstance(self.name, str | Path) else None
        words = ["--recipe", str(name or "RECIPE"), "--year", self.dataset.name]
        words += ["--seed", str(self.seed)] if self.seed else []
        words += [word for setting in self.settings for word in ("--set", setting)]
        others = listing(map(_address, self._all_runs))
        return UserError(
            f"{name or 'A recipe'} is not trained for {self.dataset.name} as it now stands. "
            f"Run: dcase-asd train {shlex.join(words)}" + (f"\nTrained so far: {others}." if others else "")
        )

    def _closest(self, systems: Sequence[SystemRecord], wanted: Definition | None) -> SystemRecord:
        """The recipe as it is now comes first, then the one without further settings, then the latest version."""
        chosen = list({system.name: system for system in systems}.values())
        if wanted:
            chosen = [one for one in chosen if _is_variant(one, wanted)] or chosen
            chosen = [one for one in chosen if _changes(one) == _changes(wanted.system)] or chosen
        elif self.name:
            chosen = [one for one in chosen if self.name in (one.name, f"{one.name}.v1")] or chosen
            chosen = [one for one in chosen if not (one.settings or one.labels)] or chosen
        latest = {
            (one.recipe_name, one.settings, one.labels and one.labels.file): one for one in sorted(chosen, key=_version)
        }
        if len(latest) > 1:
            raise UserError(f"Several systems fit: {listing((one.name for one in chosen), 20)}. Name one of them.")
        return next(iter(latest.values()))

    def _has_settings(self, system: SystemRecord) -> bool:
        own, given, wanted = parse_settings(system.settings), parse_settings(self.settings), self.definition.system
        if "labels" in given and system.key[2] != wanted.key[2]:
            return False
        has_wanted = parse_settings(wanted.settings).items() <= own.items()
        # A default that was asked for by its value is not among the wanted system's settings.
        return has_wanted and all(own.get(key, value) == value for key, value in given.items())

    def _define(self, definer: Definer) -> Definition:
        if self._is_recipe:
            return definer.define(self._recipe, self.settings, self._values.get("labels", self.dataset.label_file))
        if base := self.stored_system():
            return definer.define(base, self.settings)
        raise (
            self.not_trained()
            if self.name
            else UserError(
                f"Choose a recipe with --recipe: {listing(self._choices(), 30)}. If in doubt, start with spectral-knn."
            )
        )

    @cached_property
    def _values(self) -> dict[str, Any]:
        return recipe_values(self.name or "")

    @cached_property
    def _recipe(self) -> AnyRecipe:
        return load_recipe(self.name or "")

    @cached_property
    def _wanted(self) -> Definition | None:
        """None where the name alone must do: for a stored system, and for a recipe whose plug-in is not loaded."""
        try:
            return self.definition if self._is_recipe or self.settings else None
        except UserError:
            if self.settings or not self._called:
                raise
            return None

    @cached_property
    def _called(self) -> list[SystemRecord]:
        if self._is_recipe:
            return [one for one in self._stored if _has_values(one, self._values)]
        return [one for one in self._stored if self.name in (None, one.name, f"{one.name}.v1", one.recipe_name)]

    @cached_property
    def _is_recipe(self) -> bool:
        """A built-in name, a file, or such a file's values."""
        if self.is_builtin or not isinstance(self.name, str | os.PathLike):
            return self.name is not None
        is_file = Path(self.name).is_file() or Path(self.name).suffix.lower() in (".yaml", ".yml")
        return is_file and not any(system.name == self.name for system in self._stored)

    @cached_property
    def _stored(self) -> list[SystemRecord]:
        return self.store.systems(self.dataset)

    @cached_property
    def _all_runs(self) -> list[Run]:
        return self.store.runs(self.dataset)

    def _choices(self) -> list[str]:
        return list(dict.fromkeys([*(system.name for system in self._stored), *builtin_recipes()]))


def _address(run: Run) -> str:
    return f"{run.system.name}@{run.seed}"


def _others(runs: Sequence[Run], chosen: Run) -> str:
    others = [_address(run) for run in runs if run is not chosen]
    return f", and not {listing(others, 4)}" if others else ""


def _version(system: SystemRecord) -> int:
    return int(match[1]) if (match := _VERSION.search(system.name)) else 1


def _changes(system: SystemRecord) -> tuple[dict[str, Any], str | None]:
    """How it differs from its recipe: the settings, and the labels."""
    return {key: value for key, value in parse_settings(system.settings).items() if key != "labels"}, system.key[2]


def _is_variant(system: SystemRecord, wanted: Definition) -> bool:
    """Whether it is the wanted recipe, perhaps with further settings, and not an earlier version of it."""
    try:
        return has_identity(changed(wanted.recipe, _changes(system)[0]), system)
    except UserError:
        return False


def _has_values(system: SystemRecord, values: Mapping[str, Any]) -> bool:
    written = {key: value for key, value in values.items() if key not in ("plugins", "labels")}
    if system.recipe_name != values["name"]:
        return False
    return _is_within(with_settings(written, _changes(system)[0], system.name), system.recipe)


def _is_within(written: Any, stored: Any) -> bool:
    """Whether a stored recipe, which has every setting, agrees with the values that a file gives."""
    if isinstance(written, Mapping) != isinstance(stored, Mapping):  # a component may be given by its bare name
        written, stored = ({"kind": one} if isinstance(one, str) else one for one in (written, stored))
    if isinstance(written, Mapping) and isinstance(stored, Mapping):
        return all(str(key) in stored and _is_within(value, stored[str(key)]) for key, value in written.items())
    if isinstance(written, list) and isinstance(stored, list):
        return len(written) == len(stored) and all(map(_is_within, written, stored))
    try:
        return written == stored or float(written) == stored  # YAML reads 1e-3 as text
    except (TypeError, ValueError):
        return False
