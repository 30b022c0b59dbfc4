"""Changing a recipe by `key.path=value`."""

import copy
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from dcase_asd.support.errors import UserError
from dcase_asd.support.yaml_files import parse_yaml


def parse_settings(settings: Sequence[str]) -> dict[str, Any]:
    parsed: dict[str, Any] = {}
    for setting in settings:
        key, equals, text = setting.partition("=")
        if not (key.strip() and equals):
            raise UserError(f"--set {setting}: expected KEY=VALUE, as in --set training.batch_size=64")
        value = parse_yaml(text, f"--set {setting}")
        if parsed.setdefault(key.strip(), value) != value:
            raise UserError(f"--set gives {key.strip()} two different values. Keep one.")
    return parsed


def with_settings(values: Mapping[str, Any], settings: Mapping[str, Any], origin: object) -> dict[str, Any]:
    """A changed copy. A new `kind` starts its section afresh, as the old settings belong to the old kind."""
    changed = copy.deepcopy(dict(values))
    for key in sorted(settings, key=lambda key: (key.count("."), not key.endswith(".kind"))):
        *parents, last = key.split(".")
        node: Any = changed
        try:
            for name in parents:
                place: Any = int(name) if isinstance(node, list) else name
                if isinstance(node[place] if isinstance(node, list) else node.setdefault(name, {}), str):
                    node[place] = {"kind": node[place]}  # a component that was given by its bare name
                node = node[place]
            if last == "kind" and node.get("kind") != settings[key]:
                node.clear()
            value = copy.deepcopy(settings[key])
            if isinstance(node, dict) and isinstance(value, dict) and "kind" not in value and _is_part(node.get(last)):
                value = ({"kind": node[last]} if isinstance(node[last], str) else node[last]) | value
            node[int(last) if isinstance(node, list) else last] = value
        except (AttributeError, IndexError, TypeError, ValueError) as error:
            raise UserError(
                f"{origin} has no setting {key}. 'dcase-asd recipes NAME --full' shows them all."
            ) from error
    return changed


def overrule_exceptions(values: dict[str, Any], keys: Sequence[str]) -> None:
    """What the user sets holds for every edition and machine type, so drop the exceptions that would undo it."""
    prefixes = tuple(f"{key.removesuffix('.kind')}." for key in keys)
    for section in ("editions", "machines"):
        with suppress(KeyError, AttributeError):  # the schema reports a malformed section
            values[section] = {
                name: kept
                for name, settings in values[section].items()
                if (kept := {key: value for key, value in settings.items() if not f"{key}.".startswith(prefixes)})
            }


def _is_part(value: object) -> bool:
    """Whether it may be a component, whose settings a mapping without a kind then changes."""
    return isinstance(value, str) or (isinstance(value, dict) and "kind" in value)
