"""Finding and reading recipes."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dcase_asd.challenge.edition_file import assumed_edition
from dcase_asd.challenge.editions import EDITIONS, KNOWN_MACHINES, OwnRules, is_later_year
from dcase_asd.detection.recipe.schema import MAX_MEMBERS, AnyRecipe, Recipe, RecipeMember, parse_recipe
from dcase_asd.detection.recipe.settings import overrule_exceptions, with_settings
from dcase_asd.support.errors import UserError, unknown
from dcase_asd.support.yaml_files import read_yaml

# A wheel carries the recipes inside the package; a checkout has them at its top level.
_IN_WHEEL = Path(__file__).with_name("builtin")
_BUILTIN = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[3] / "recipes"
_MAX_CHAIN = 8
_LENGTHS = ("training.epochs", "training.stop_at", "training.keep_epochs")
FOR_MEMBERS = ("training.", "features.")

RecipeLike = str | Path | Mapping[str, Any]


def builtin_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_BUILTIN.glob("*.yaml"))}


def recipe_file(recipe: str | Path, folder: Path = Path()) -> Path:
    """:param folder: where a relative path starts."""
    if builtin := builtin_recipes().get(str(recipe).lower()):
        return builtin
    if (folder / recipe).is_file():
        return folder / recipe
    if Path(recipe).suffix.lower() in (".yaml", ".yml"):
        raise UserError(f"The recipe file {folder / recipe} does not exist.")
    raise UserError(
        unknown("recipe", str(recipe), builtin_recipes()) + " A recipe may also be the path of a YAML file."
    )


def load_recipe(recipe: RecipeLike, settings: Mapping[str, Any] | None = None) -> AnyRecipe:
    """A built-in recipe, a YAML file or such a file's values, changed by `settings` such as {"training.epochs": 8}."""
    values, is_builtin = recipe_values(recipe), str(recipe).lower() in builtin_recipes()
    origin = f"The recipe {values['name']}" if is_builtin or isinstance(recipe, Mapping) else str(recipe)
    plugins = values.pop("plugins", None)  # only a reminder: a recipe cannot load code
    values.pop("labels", None)  # they belong to the system, as no member can have its own
    try:
        loaded = _validated(values, origin)
    except UserError as error:
        if plugins and "--plugin" in str(error):
            raise UserError(f"{error}\nThis recipe names the plug-ins that it needs: {plugins}") from error
        raise
    if not is_builtin and loaded.name in builtin_recipes() and loaded != load_recipe(loaded.name):
        loaded = loaded.model_copy(update={"name": f"{loaded.name}-edited"})  # or it would pass for the built-in one
    return changed(loaded, settings or {})


def recipe_values(recipe: RecipeLike) -> dict[str, Any]:
    """As they are written, with what they extend. It needs none of the plug-ins that they name."""
    if isinstance(recipe, Mapping):
        return _completed(copy.deepcopy(dict(recipe)), Path("recipe"), ())
    return _read(recipe_file(recipe), ())


def changed(recipe: AnyRecipe, settings: Mapping[str, Any]) -> AnyRecipe:
    if isinstance(recipe, Recipe) and not recipe.network and not any(key.startswith("network") for key in settings):
        # One --epochs can then serve a list of recipes, some of which train nothing.
        settings = {key: value for key, value in settings.items() if key not in _LENGTHS}
    if not settings:
        return recipe
    values, origin = recipe.model_dump(mode="json"), f"The recipe {recipe.name} with your settings"
    if isinstance(recipe, Recipe):
        if "features.folder" in settings and "folder" not in type(recipe.features).model_fields:
            settings = {"features.kind": "embeddings", **settings}  # stored embeddings replace any features
        overrule_exceptions(values, list(settings))
        return _validated(with_settings(values, settings, origin), origin)
    for member, stored in zip(recipe.members, values["members"], strict=True):
        if isinstance(member, RecipeMember):
            stored["recipe"] = changed(member.recipe, handed_on(settings, stored["recipe"])).model_dump(mode="json")
    own = {key: value for key, value in settings.items() if not key.startswith(FOR_MEMBERS)}
    return _validated(with_settings(values, own, origin), origin)


def handed_on(settings: Mapping[str, Any], member: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a fusion's settings that are for its members, as far as this member's recipe has a section for them."""
    sections = FOR_MEMBERS if member.get("network") or "members" in member else "features."
    return {key: value for key, value in settings.items() if key.startswith(sections)}


def _validated(values: dict[str, Any], origin: str) -> AnyRecipe:
    """Check the exceptions too, so that a fault in one shows now and not in the year that it applies."""
    recipe = parse_recipe(values, origin)
    if isinstance(recipe, Recipe):
        for year in recipe.editions:
            if year not in EDITIONS and not is_later_year(year):
                raise UserError(f"{origin}, editions: {unknown('edition', year, EDITIONS)}")
            recipe.applied(EDITIONS.get(year) or assumed_edition(year))
        for machine in recipe.machines:
            if machine not in KNOWN_MACHINES and machine.lower() in map(str.lower, KNOWN_MACHINES):
                raise UserError(f"{origin}, machines: {unknown('machine type', machine, KNOWN_MACHINES)}")
            recipe.applied(OwnRules.of("", ()), machine)
    return recipe


def _read(path: Path, chain: tuple[Path, ...], *, is_member: bool = False) -> dict[str, Any]:
    """The file's values, with what it extends and its members read in. Paths in it start at its folder."""
    if path.resolve() in chain or len(chain) >= _MAX_CHAIN:
        raise UserError(f"{path}: recipes refer to each other in a circle, or more than {_MAX_CHAIN} deep.")
    chain = (*chain, path.resolve())
    values = read_yaml(path)
    if not isinstance(values, dict):
        raise UserError(f"{path} is not a recipe: expected 'key: value' lines. 'dcase-asd recipes NAME' shows one.")
    return _completed(values, path, chain, is_member=is_member)


def _completed(
    values: dict[str, Any], path: Path, chain: tuple[Path, ...], *, is_member: bool = False
) -> dict[str, Any]:
    values.setdefault("name", "-".join(path.stem.encode("ascii", "ignore").decode().split()) or "recipe")
    if "members" in values and is_member:
        raise UserError(
            f"{chain[0] if chain else path}: {values['name']} is a fusion, which cannot be trained inside another. "
            f"List its members, or give it as {{system: NAME}}."
        )
    if isinstance(values.get("members"), list):
        if len(values["members"]) > MAX_MEMBERS:
            raise UserError(f"{path} has more than the limit of {MAX_MEMBERS} members.")
        values["members"] = [_member(member, path, chain) for member in values["members"]]
    if isinstance(values.get("labels"), str):
        values["labels"] = str(path.parent / values["labels"])
    if "extends" not in values:
        return values
    base = _read(recipe_file(str(values.pop("extends")), path.parent), chain, is_member=is_member) | {"summary": ""}
    settings: dict[str, Any] = {}
    for section, content in values.items():
        if isinstance(content, dict) and section not in ("editions", "machines"):
            settings |= {f"{section}.{key}": value for key, value in content.items()}
        else:
            settings[str(section)] = content
    overrule_exceptions(base, list(settings))
    return with_settings(base, settings, path)


def _member(member: object, path: Path, chain: tuple[Path, ...]) -> object:
    member = {"recipe": member} if isinstance(member, str) else member
    if isinstance(member, dict) and isinstance(member.get("recipe"), str):
        return member | {"recipe": _read(recipe_file(member["recipe"], path.parent), chain, is_member=True)}
    if isinstance(member, dict) and isinstance(member.get("folder"), str):
        return member | {"folder": str((path.parent / member["folder"]).resolve())}
    return member
