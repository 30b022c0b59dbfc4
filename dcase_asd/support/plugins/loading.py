"""Running a user's own Python file, whose components then become known to recipes."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from dcase_asd.support.errors import UserError
from dcase_asd.support.files import as_paths, fingerprint
from dcase_asd.support.plugins.imports import Source, from_disk, imported_modules
from dcase_asd.support.plugins.running_code import known_sources, pin, run_source
from dcase_asd.support.plugins.syntax import parsed


class Plugin(NamedTuple):
    source: Source
    package: str
    helpers: Mapping[str, Source]


class UsersCode(NamedTuple):
    """What a worker process needs to run the very same code as this one."""

    modules: Mapping[str, Source]
    plugins: Sequence[Plugin]

    @classmethod
    def here(cls) -> "UsersCode":
        taken = {"__main__", *(_module_name(path) for path in _LOADED)}
        return cls({name: one for name, one in known_sources().items() if name not in taken}, [*_LOADED.values()])

    def run(self) -> None:
        pin(self.modules)
        for plugin in self.plugins:
            _run(plugin)


_LOADED: dict[Path, Plugin] = {}  # the latest comes last


def load_plugin(path: str | Path) -> None:
    """Only the user can ask for this. Neither a recipe nor a model can name code to run."""
    path = Path(path).resolve()
    if path.suffix != ".py" or not path.is_file():
        raise UserError(f"--plugin {path}: expected a Python file.")
    packages = list(takewhile(lambda folder: (folder / "__init__.py").is_file(), path.parents))
    # Outside a package it stands in for one, so that `from . import helpers` works too.
    package = ".".join(folder.name for folder in reversed(packages)) or _module_name(path)
    # At the end, so that no file of the user's takes the place of a module that a library imports.
    folders = map(str, {path.parent, path.parents[len(packages)]})
    sys.path += sorted(folder for folder in folders if folder not in sys.path)
    source = from_disk("", path)
    plugin = Plugin(source, package, imported_modules(parsed(source.text), path, package, from_disk))
    _run(plugin)
    _LOADED.pop(path, None)
    _LOADED[path] = plugin


def load_plugins(paths: Sequence[str | Path]) -> None:
    for path in as_paths(paths):
        load_plugin(path)


def _run(plugin: Plugin) -> None:
    path = plugin.source.path
    pin(plugin.helpers)
    sys.modules[_module_name(path)] = module = ModuleType(_module_name(path))
    vars(module).update(__file__=str(path), __package__=plugin.package, __path__=[str(path.parent)])
    run_source(module, plugin.source)


def _module_name(path: Path) -> str:
    return f"dcase_asd_plugin_{fingerprint(str(path))}"


@dataclass(frozen=True, kw_only=True)
class WithPlugins:
    """For the options of a command that reads recipes or models."""

    plugins: Sequence[str | Path] = ()

    def __post_init__(self) -> None:
        load_plugins(self.plugins)
