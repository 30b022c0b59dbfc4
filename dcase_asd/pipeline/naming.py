"""The name of a system: its recipe's name, and the settings that differ from that recipe."""

import re
from collections.abc import Sequence
from pathlib import Path

from dcase_asd.recipe.schema import AnyRecipe

_LONGEST_NAME = 72
_NAMES_ITS_SECTION = ("kind", "rule", "recipe")  # scorer.kind=gmm is shortened to scorer=gmm


def system_name(recipe: AnyRecipe, settings: Sequence[str], identity: str) -> str:
    name = recipe.name
    for key, _, value in sorted(setting.partition("=") for setting in settings):
        value = Path(value.strip()).name if key.strip().endswith(".folder") else value
        text = f"{_short_key(key.strip().split('.'), recipe)}={value.strip()}"
        name += "+" + re.sub(r"[^\w.=-]+", "_", text, flags=re.A).strip("._")
    return name if len(name) <= _LONGEST_NAME else f"{recipe.name}+{identity[:8]}"


def _short_key(path: list[str], recipe: AnyRecipe) -> str:
    """The key without its section, unless another setting could then be meant."""
    if path[0] == "members" and len(path) > 2:
        inner = path[3:] if path[2] == "recipe" and len(path) > 3 else path[2:]
        return f"members.{path[1]}.{_short_key(inner, recipe)}"
    if len(path) == 2 and path[1] in _NAMES_ITS_SECTION:
        return path[0]
    if len(path) == 1 or path[0] in ("members", "editions", "machines") or len(_sections_with(path[1], recipe)) > 1:
        return ".".join(path)
    return ".".join(path[1:])


def _sections_with(key: str, recipe: AnyRecipe) -> set[str]:
    return {
        section
        for one in recipe.recipes
        for section, values in one.model_dump().items()
        if isinstance(values, dict) and key in values
    }
