"""What `--recipe` and `--set` mean in a workspace. Every command asks here."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from dcase_asd.data.dataset import Dataset
from dcase_asd.detection.recipe.loading import builtin_recipes, changed, load_recipe, read_unchecked
from dcase_asd.detection.recipe.schema import AnyRecipe, parse_recipe
from dcase_asd.detection.recipe.settings import parse_settings, with_settings
from dcase_asd.support.errors import UserError, listing, unknown
from dcase_asd.support.files import fingerprint
from dcase_asd.workspace.description import describe, external_models, is_opaque, plugins, system_name
from dcase_asd.workspace.records import SystemRecord
from dcase_asd.workspace.run import Run
from dcase_asd.workspace.store import Workspace


class Definition(NamedTuple):
    system: SystemRecord
    recipe: AnyRecipe


class Matches(NamedTuple):
    """Stored systems, from the closest match to the loosest."""

    exact: Sequence[SystemRecord] = ()
    variants: Sequence[SystemRecord] = ()  # the same recipe with further settings
    earlier: Sequence[SystemRecord] = ()  # a built-in recipe as an earlier release defined it
    earlier_variants: Sequence[SystemRecord] = ()


@dataclass(frozen=True)
class Lookup:
    """A built-in name or a file means the recipe as it is now. Any other text is the name of a stored system."""

    workspace: Workspace
    dataset: Dataset
    recipe: str | Path | None
    settings: Sequence[str] = ()

    @cached_property
    def definition(self) -> Definition:
        """The system to train: the stored one if there is one. Nothing is stored here."""
        stored = None if self._is_recipe else self._stored_base()
        base = stored_recipe(stored) if stored else load_recipe(self.recipe or "")
        recipe = changed(base, self._values)
        identity = fingerprint(recipe.identity())
        for system in self._systems:
            if (system.identity, system.recipe_name) == (identity, recipe.name):
                return Definition(system, recipe)
        inherited = [text for text in (stored.settings if stored else ()) if _key(text) not in self._values]
        own = [text for text in dict.fromkeys(self.settings) if self._matters(text, base, recipe)]
        system = SystemRecord(
            name=system_name(recipe, [*inherited, *own], identity),
            recipe_name=recipe.name,
            summary=recipe.summary,
            settings=(*inherited, *own),
            recipe=recipe.model_dump(mode="json"),
            identity=identity,
            description=describe(recipe, self.dataset.edition),
            external_models=external_models(recipe),
            inputs=recipe.inputs(self.dataset.edition),
            plugins=plugins(recipe),
            is_opaque=is_opaque(recipe),
        )
        return Definition(system, recipe)

    def stored_system(self) -> SystemRecord | None:
        """The one system that a name stands for; None for a built-in recipe, a file or an unknown name."""
        name = str(self.recipe)
        is_stored = any(name in (one.name, f"{one.name}.v1", one.recipe_name) for one in self._systems)
        return self._stored_base() if is_stored and not self._is_recipe else None

    def all_runs(self) -> list[Run]:
        """Every trained run that the name stands for, with all variants and seeds."""
        names = {system.name for systems in self._matches for system in systems}
        if runs := [run for run in self._runs if run.system.name in names]:
            return runs
        raise self.not_trained(None)

    def find_run(self, seed: int | None) -> Run | None:
        """The closest trained run. Settings and a seed that were given to `train` need not be repeated."""
        for systems in self._matches:
            runs = [run for run in self._runs if run.system in systems and seed in (None, run.seed)]
            if len({run.system.name for run in runs}) == 1:
                runs = [run for run in runs if run.seed == 0] or runs
            if len(runs) > 1:
                names = listing((run.name for run in runs), 20)
                raise UserError(f"Several runs fit: {names}. Choose with --recipe and --seed.")
            if runs:
                return runs[0]
        return None

    def trained_run(self, seed: int | None) -> Run:
        if run := self.find_run(seed):
            return run
        raise self.not_trained(seed)

    def recipe_of(self, system: SystemRecord) -> AnyRecipe:
        is_defined = self._is_recipe and system == self.definition.system
        return self.definition.recipe if is_defined else unchanged_recipe(system)

    def not_trained(self, seed: int | None) -> UserError:
        words = ["--recipe", str(self.recipe or "RECIPE"), "--year", self.dataset.name]
        words += ["--seed", str(seed)] if seed else []
        words += [word for setting in self.settings for word in ("--set", setting)]
        others = listing(run.name for run in self._runs)
        return UserError(
            f"{self.recipe or 'A recipe'} is not trained for {self.dataset.name} as it now stands. "
            f"Run: dcase-asd train {shlex.join(words)}" + (f"\nTrained so far: {others}." if others else "")
        )

    @cached_property
    def _systems(self) -> list[SystemRecord]:
        return self.workspace.systems(self.dataset)

    @cached_property
    def _runs(self) -> list[Run]:
        return self.workspace.runs(self.dataset)

    @cached_property
    def _values(self) -> dict[str, Any]:
        return parse_settings(self.settings)

    @cached_property
    def is_builtin(self) -> bool:
        return str(self.recipe).lower() in builtin_recipes()

    @cached_property
    def _is_recipe(self) -> bool:
        if self.recipe is None:
            return False
        path = Path(self.recipe)
        names_a_system = any(system.name == str(self.recipe) for system in self._systems)
        return self.is_builtin or path.is_file() or (path.suffix.lower() in (".yaml", ".yml") and not names_a_system)

    @cached_property
    def _named(self) -> Matches:
        """By name alone. `NAME.v1` is the first system of a name, which a built-in recipe of that name would hide."""
        if self.recipe is None:
            return Matches(self._systems)
        name = str(self.recipe)
        exact = [system for system in self._systems if name in (system.name, f"{system.name}.v1")]
        variants = [system for system in self._systems if system.recipe_name == name and system not in exact]
        if not (exact or variants):
            message = unknown("recipe", name, self._choices())
            raise UserError(f"{message} A recipe may also be the path of a YAML file.")
        return Matches(exact, variants)

    @cached_property
    def _matches(self) -> Matches:
        if not (self._is_recipe or self.settings):
            return self._named
        try:
            wanted = self.definition
        except UserError:
            if self._is_recipe and not self.settings and any(by_values := self._matches_by_values()):
                return by_values
            raise
        family = [system for system in self._systems if system.recipe_name == wanted.recipe.name]
        exact = [system for system in family if system == wanted.system]
        others = [system for system in family if system not in exact and self._has_settings(system, wanted.system)]
        variants = [system for system in others if _is_variant(system, wanted.recipe)]
        earlier = [system for system in others if self.is_builtin and system not in variants]
        same = [one for one in earlier if parse_settings(one.settings) == parse_settings(wanted.system.settings)]
        return Matches(exact, variants, same, [one for one in earlier if one not in same])

    def _matches_by_values(self) -> Matches:
        """For a file whose plug-in is not loaded, as in `evaluate`: the systems that have all the file's values."""
        values = read_unchecked(self.recipe or "")
        family = [system for system in self._systems if system.recipe_name == values["name"]]
        fitting = [
            system
            for system in family
            if _is_within(with_settings(values, parse_settings(system.settings), self.recipe), system.recipe)
        ]
        return Matches([one for one in fitting if not one.settings], [one for one in fitting if one.settings])

    def _stored_base(self) -> SystemRecord:
        systems = self._named.exact or self._named.variants
        if len(systems) == 1:
            return systems[0]
        choices = self._choices() if self.recipe is None else [system.name for system in systems]
        raise UserError(f"Choose a recipe with --recipe: {listing(choices, 30)}. If in doubt, start with spectral-knn.")

    def _choices(self) -> list[str]:
        return list(dict.fromkeys([*(system.name for system in self._systems), *builtin_recipes()]))

    def _matters(self, setting: str, base: AnyRecipe, recipe: AnyRecipe) -> bool:
        """A setting that changes nothing is not part of a system's name."""
        try:
            return changed(base, {key: v for key, v in self._values.items() if key != _key(setting)}) != recipe
        except UserError:
            return True

    def _has_settings(self, system: SystemRecord, wanted: SystemRecord) -> bool:
        own = parse_settings(system.settings)
        has_wanted = all(key in own and own[key] == value for key, value in parse_settings(wanted.settings).items())
        # A default that was asked for by its value is not among the wanted system's settings.
        return has_wanted and all(own.get(key, value) == value for key, value in self._values.items())


def stored_recipe(system: SystemRecord) -> AnyRecipe:
    if system.fused:
        raise UserError(f"{system.name} was made by fuse. Renew it with: dcase-asd run --recipe {system.name}")
    return parse_recipe(system.recipe, f"The recipe of {system.name}")


def unchanged_recipe(system: SystemRecord) -> AnyRecipe:
    """For using a system's models, which new code or new pre-trained weights would misread."""
    recipe = stored_recipe(system)
    if fingerprint(recipe.identity()) != system.identity:
        raise UserError(
            f"A plug-in, encoder or component of {system.name} has changed since it was trained. Train it again."
        )
    return recipe


def _key(setting: str) -> str:
    return setting.partition("=")[0].strip()


def _is_variant(system: SystemRecord, recipe: AnyRecipe) -> bool:
    """Whether it is the recipe with further settings, and not an older version of the recipe's file."""
    try:
        return fingerprint(changed(recipe, parse_settings(system.settings)).identity()) == system.identity
    except UserError:
        return False


def _is_within(written: Any, stored: Any) -> bool:
    """Whether a stored recipe, which has every setting, agrees with the values that a file gives."""
    if isinstance(written, Mapping) and isinstance(stored, Mapping):
        return all(str(key) in stored and _is_within(value, stored[str(key)]) for key, value in written.items())
    if isinstance(written, list) and isinstance(stored, list):
        return len(written) == len(stored) and all(map(_is_within, written, stored))
    try:
        return written == stored or float(written) == stored  # YAML reads 1e-3 as text
    except (TypeError, ValueError):
        return False
