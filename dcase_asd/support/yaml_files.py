"""Strict reading of the YAML that users write, and plain messages for what a schema finds in it."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any, TypeVar

import pydantic
import yaml

from dcase_asd.support.errors import UserError, bulleted
from dcase_asd.support.files import read_limited

MAX_BYTES = 2**18
MAX_DEPTH = 20
MAX_VALUES = 20_000

Model = TypeVar("Model", bound=pydantic.BaseModel)


class Schema(pydantic.BaseModel):
    """The base of every checked record: unknown keys are refused, and values never change."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class _StrictLoader(yaml.SafeLoader):
    """Refuses repeated keys, which PyYAML would let overwrite each other, and documents that expand without bound."""

    def __init__(self, stream: bytes | str) -> None:
        super().__init__(stream)
        self._depth = 0
        self._values = 0
        self._sizes: dict[int, int] = {}

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        mark, is_alias, before = self.peek_event().start_mark, self.check_event(yaml.AliasEvent), self._values
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise yaml.MarkedYAMLError(problem=f"nested deeper than {MAX_DEPTH} levels", problem_mark=mark)
        node = super().compose_node(parent, index)
        self._depth -= 1
        # An alias to a node that is still open has no size yet: it contains itself.
        self._values += self._sizes.get(id(node), MAX_VALUES) if is_alias else 1
        if self._values > MAX_VALUES:
            raise yaml.MarkedYAMLError(problem=f"more than {MAX_VALUES:,} values", problem_mark=mark)
        self._sizes[id(node)] = self._values - before
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"the key '{key.value}' is repeated", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def parse_yaml(content: bytes | str, origin: object) -> Any:
    """Parse one document in UTF-8 or UTF-16. `origin` names it in errors."""
    try:
        return yaml.load(content, _StrictLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        near = error.problem_mark.get_snippet() or "" if error.problem_mark else ""
        hint = " Use plain spaces, not tabs or no-break spaces." if {"\t", "\N{NO-BREAK SPACE}"} & set(near) else ""
        raise UserError(f"{origin}{line}: not valid YAML: {error.problem}.{hint}") from error
    except yaml.reader.ReaderError as error:
        raise UserError(f"{origin}: not UTF-8 text (at byte {error.position}). Save it as UTF-8.") from error
    except (ValueError, KeyError, AttributeError) as error:  # PyYAML's own converters, as for the date 2021-13-45
        raise UserError(f"{origin}: not valid YAML: cannot read a value ({error}). Put it in quotes.") from error


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_limited(path, MAX_BYTES), path)


def checked(schema: type[Model], values: object, origin: object) -> Model:
    """Validate `values`, reporting every fault by its key."""
    try:
        return schema.model_validate(values)
    except pydantic.ValidationError as error:
        wording = {"extra_forbidden": "unknown key", "missing": "missing", "model_type": "expected 'key: value' lines"}
        faults = [
            f"{'.'.join(map(str, fault['loc'])) or 'top level'}: "
            + wording.get(fault["type"], fault["msg"].removeprefix("Value error, "))
            for fault in error.errors()
        ]
        raise UserError(bulleted(f"{origin} is not valid:", faults)) from error
