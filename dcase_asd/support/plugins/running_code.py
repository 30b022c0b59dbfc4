"""The source of the code that this process runs, which the files on the disk may no longer hold."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import ModuleType
from weakref import WeakKeyDictionary

from dcase_asd.support.errors import UserError
from dcase_asd.support.files import fingerprint
from dcase_asd.support.plugins.imports import Source, from_disk, imported_modules
from dcase_asd.support.plugins.syntax import parsed, source_digest

_RUN: WeakKeyDictionary[ModuleType, tuple[ModuleSpec | None, Source]] = WeakKeyDictionary()
_PINNED: dict[str, Source] = {}  # what the next import of each name will run


def run_source(module: ModuleType, source: Source) -> None:
    _RUN[module] = module.__spec__, source
    exec(compile(source.text, source.path, "exec", dont_inherit=True), vars(module))


def source_of(module: ModuleType) -> Source:
    """A module that Python loaded is read when it is first seen, and again after `importlib.reload`."""
    if module not in _RUN or _RUN[module][0] is not module.__spec__:
        _RUN[module] = module.__spec__, from_disk(module.__name__, Path(str(module.__file__)).resolve())
    return _RUN[module][1]


def present_source(name: str, path: Path) -> Source:
    """What `import name` gives now."""
    module = sys.modules.get(name)
    if module and str(getattr(module, "__file__", "")).endswith(".py"):
        return source_of(module)
    return _PINNED.get(name) or from_disk(name, path)


def known_sources() -> dict[str, Source]:
    """For another process that must run the same code."""
    return {name: _RUN[module][1] for name, module in list(sys.modules.items()) if _is_known(module)} | _PINNED


def pin(sources: Mapping[str, Source]) -> None:
    """Imports of these names now run this very source, whatever becomes of the files or of Python's compiled copies."""
    loaded = {name: sys.modules[name] for name in sources if name in sys.modules}
    if any(not _is_known(module) or source_of(module) != sources[name] for name, module in loaded.items()):
        packages = {name.partition(".")[0] for name in sources}  # all are run again, as they refer to each other
        for name in [name for name in sys.modules if name.partition(".")[0] in packages]:
            del sys.modules[name]
    _PINNED.update({name: source for name, source in sources.items() if name not in sys.modules})
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


@dataclass(frozen=True)
class ModuleCode:
    """A module with the user's modules that it imports."""

    source: Source
    helpers: dict[str, Source]
    imported: dict[str, ModuleType]  # those of them that had been imported by then

    @classmethod
    def of(cls, module: ModuleType) -> "ModuleCode":
        source = source_of(module)
        helpers = imported_modules(parsed(source.text), source.path, module.__package__ or "", present_source)
        return cls(source, helpers, {name: sys.modules[name] for name in helpers if _is_known(sys.modules.get(name))})

    @property
    def name(self) -> str:
        return self.source.path.name

    @property
    def text(self) -> bytes:
        return self.source.text

    def digest(self, _component: type | None = None) -> str:
        """It stays the same when the project is moved, or its first file is renamed."""
        helpers = sorted((one.path.stem, source_digest(one.text)) for one in map(self._helper, self.helpers))
        return fingerprint(source_digest(self.text), helpers)

    def _helper(self, name: str) -> Source:
        if name in self.imported:
            return source_of(self.imported[name])
        own = self.helpers[name]
        present = present_source(name, own.path)
        if present.path != own.path and present.text != own.text:
            raise UserError(
                f"{self.source.path} imports {name} inside a function, and would get {present.path} in place of "
                f"{own.path}. Import it at the top of the file, or rename one of the two."
            )
        return present


def _is_known(module: object) -> bool:
    return isinstance(module, ModuleType) and module in _RUN


class _Loader(SourceFileLoader):
    def __init__(self, name: str, source: Source) -> None:
        super().__init__(name, str(source.path))
        self._source = source

    def exec_module(self, module: ModuleType) -> None:
        _PINNED.pop(self.name, None)
        run_source(module, self._source)


class _Finder(MetaPathFinder):
    def find_spec(self, name: str, _path: Sequence[str] | None, _target: ModuleType | None = None) -> ModuleSpec | None:
        source = _PINNED.get(name)
        return source and spec_from_file_location(name, source.path, loader=_Loader(name, source))


_FINDER = _Finder()
