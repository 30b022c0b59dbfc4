"""The code of a class in a notebook: its own, and all that it uses from other cells, as they were last run."""

import ast
import inspect
import linecache
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from numbers import Number
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from dcase_asd.support.files import digest, fingerprint
from dcase_asd.support.plugins.imports import imported_modules, is_own
from dcase_asd.support.plugins.running_code import ModuleCode, present_source
from dcase_asd.support.plugins.syntax import parsed, source_digest, tree_digest

_PLAIN = (str, bytes, Number, PurePath, range, slice, type(None))
_ADDS_TO_IT = ("append", "extend", "add", "update", "setdefault")


@dataclass(frozen=True)
class NotebookCode:
    text: bytes  # of the cell that defines the class
    name = "a notebook cell"
    helpers = ()

    @classmethod
    def of(cls, module: str) -> "NotebookCode":
        frames = (info.frame for info in inspect.stack(0))
        cells = (_cell(frame.f_code) for frame in frames if frame.f_globals.get("__name__") == module)
        return cls(next(cells, "").encode())

    def digest(self, component: type) -> str:
        """A first pass finds the variables that the code writes to, such as a list of losses. They are no input."""
        first = _Description(component.__module__, set())
        first.of(component)
        return fingerprint(_Description(component.__module__, first.written).of(component))


@dataclass
class _Description:
    notebook: str  # its module's name
    written: set[str]
    _seen: dict[int, object] = field(default_factory=dict)  # it holds them, so that no ID is given out twice

    def of(self, value: Any) -> object:
        """As JSON that is the same after a restart."""
        if isinstance(value, _PLAIN):
            return repr(value)
        if isinstance(value, tuple):
            return [self.of(item) for item in value]
        if id(value) in self._seen:
            return "as before"
        self._seen[id(value)] = value
        if isinstance(value, list):
            return self.of(tuple(value))
        if isinstance(value, set | frozenset):
            return self.of(tuple(sorted(value, key=repr)))
        if isinstance(value, Mapping):
            return self.of(tuple(value.items()))
        if isinstance(value, ModuleType):
            return value.__name__, _module_digest(value)
        if isinstance(value, type | FunctionType):
            if value.__module__ != self.notebook:
                return value.__qualname__, self.of(sys.modules.get(value.__module__))
            return self._class(value) if isinstance(value, type) else self._function(value)
        if isinstance(value, np.ndarray | getattr(sys.modules.get("torch"), "Tensor", np.ndarray)):
            array = value if isinstance(value, np.ndarray) else value.detach().cpu().double().numpy()
            return self.of(array.tolist()) if array.dtype == object else (array.shape, digest(array.tobytes()))
        return self.of(type(value)), self.of(_content(value, self.notebook))

    def _class(self, cls: type) -> object:
        members = {name: value for name, value in vars(cls).items() if _is_written_in_class(name, value)}
        settings = getattr(cls, "model_fields", {}).items()
        defaults = {name: one.get_default(call_default_factory=True) for name, one in settings if not one.is_required()}
        return cls.__name__, self.of(cls.__bases__), self.of(members), self.of(defaults)

    def _function(self, function: FunctionType) -> object:
        code, tree = function.__code__, _definition(function.__code__)
        names = sorted({name for one in _code_objects(code) for name in one.co_names} & function.__globals__.keys())
        if tree:
            read = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
            names = [name for name in names if name in read]  # the others are attributes
            self.written.update(_written(tree))
        else:  # typed at a plain prompt, which keeps no source
            self.written.update(name for name in names if isinstance(function.__globals__[name], list | set))
        used = {name: function.__globals__[name] for name in names if name not in self.written}
        closure = tuple(cell.cell_contents for cell in function.__closure__ or ())
        helpers = imported_modules(tree, Path.cwd() / "notebook", "", present_source).values()
        return (
            tree_digest(tree) if tree else self.of(tuple(map(_bytecode, _code_objects(code)))),
            self.of((used, closure, function.__defaults__, function.__kwdefaults__)),
            sorted(source_digest(helper.text) for helper in helpers),
        )


def _content(value: Any, notebook: str) -> object:
    """What counts of an object. Of a library's, such as a logger or a fitted scaler, only the public plain values."""
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, partial | cached_property):
        return value.func, getattr(value, "args", ()), getattr(value, "keywords", {})
    if isinstance(value, property):
        return value.fget
    attributes = getattr(value, "__dict__", {})
    if "__wrapped__" in attributes or isinstance(value, staticmethod | classmethod):
        return value.__wrapped__
    if type(value).__module__ in (notebook, "types", "argparse") or hasattr(type(value), "model_fields"):
        return dict(attributes)
    if hasattr(type(value), "state_dict"):
        return value.state_dict()
    if hasattr(type(value), "__array__"):
        return np.asarray(value)
    kept = (*_PLAIN, np.ndarray)
    public = {name: one for name, one in attributes.items() if isinstance(one, kept) and not name.startswith("_")}
    return public or ("" if "0x" in repr(value) else repr(value))  # a dtype has nothing but its name


def _is_written_in_class(name: str, value: object) -> bool:
    """As opposed to what Python and pydantic add to it."""
    if name.startswith("__"):
        return isinstance(value, FunctionType)
    return name not in ("_abc_impl", "model_config", "model_fields", "model_computed_fields", "model_post_init")


def _module_digest(module: ModuleType) -> str:
    """Empty for a library."""
    file = Path(getattr(module, "__file__", None) or "")
    if file.suffix != ".py" or module.__name__.partition(".")[0] == "dcase_asd":
        return ""
    depth = (module.__package__ or "").count(".") + bool(module.__package__)
    folders = file.resolve().parents
    return ModuleCode.of(module).digest() if depth < len(folders) and is_own(folders[depth]) else ""


def _cell(code: CodeType) -> str:
    """Jupyter keeps each cell's source in `linecache`."""
    return "".join(linecache.getlines(code.co_filename))


def _definition(code: CodeType) -> ast.AST | None:
    """The statement that made this function."""
    cell = parsed(_cell(code))
    for node in ast.walk(cell) if cell else ():
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            if (node.decorator_list[0] if node.decorator_list else node).lineno == code.co_firstlineno:
                return node
        elif isinstance(node, ast.Lambda) and (code.co_name, code.co_firstlineno) == ("<lambda>", node.lineno):
            return node
    return None


def _written(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Global):
            yield from node.names
        elif isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.value, ast.Name):
            if isinstance(node.ctx, ast.Store):
                yield node.value.id
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            owner, _, method = ast.unparse(node.value.func).rpartition(".")
            if method in _ADDS_TO_IT:
                yield owner.partition("[")[0]


def _code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_objects(constant)


def _bytecode(code: CodeType) -> tuple[object, ...]:
    return code.co_code, code.co_names, tuple(one for one in code.co_consts if not isinstance(one, CodeType))
