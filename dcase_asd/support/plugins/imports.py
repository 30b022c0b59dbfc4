"""Which of the user's own modules a piece of code imports. Nothing is run to find out."""

import ast
import sys
import sysconfig
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from dcase_asd.support.plugins.syntax import parsed

_IMPORT_CALLS = ("import_module", "__import__")


class Source(NamedTuple):
    path: Path
    text: bytes


Read = Callable[[str, Path], Source]  # from a module's name and file


def from_disk(_name: str, path: Path) -> Source:
    return Source(path, path.read_bytes())


def imported_modules(tree: ast.AST | None, path: Path, package: str, read: Read) -> dict[str, Source]:
    """By name, at any depth, also those that are imported inside functions. Installed libraries are not among them.

    :param path: of the file with this tree. :param package: the file's `__package__`.
    """
    homes = {package.partition(".")[0]: path.parents[package.count(".")]} if package else {}
    folders = [folder for folder in (path.parent, *(Path(entry).resolve() for entry in sys.path)) if is_own(folder)]
    found: dict[str, Source] = {}
    waiting = [(tree, package)]
    while waiting:
        for wanted in _names(*waiting.pop(), path.parent):
            for name, file in _files(wanted, homes, folders):
                if name not in found and file != path:
                    found[name] = read(name, file)
                    own_package = name if file.stem == "__init__" else name.rpartition(".")[0]
                    waiting.append((parsed(found[name].text), own_package))
    return found


@cache
def is_own(folder: Path) -> bool:
    """Whether the modules in this folder are the user's, and neither Python's nor installed."""
    is_pythons = folder.is_relative_to(Path(sysconfig.get_path("stdlib")).resolve())
    return folder.is_dir() and not is_pythons and not any(folder.glob("*.dist-info"))


def _names(tree: ast.AST | None, package: str, folder: Path) -> Iterator[str]:
    """All that may be modules: in `from a import b`, b may be one."""
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package.rsplit(".", node.level - 1)[0] if node.level else None
            yield from (".".join(filter(None, (start, node.module, alias.name))) for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(_IMPORT_CALLS):
            name = node.args[0].value if node.args and isinstance(node.args[0], ast.Constant) else None
            yield from [name] if isinstance(name, str) and not name.startswith(".") else _every_module(folder)


def _every_module(folder: Path) -> Iterator[str]:
    """For an import whose name is known only when it runs."""
    for file in sorted([*folder.glob("*.py"), *folder.glob("*/*.py")]):
        parts = file.relative_to(folder).with_suffix("").parts
        if all(part.isidentifier() and part != "__main__" for part in parts):
            yield ".".join(parts).removesuffix(".__init__")


def _files(name: str, homes: dict[str, Path], folders: list[Path]) -> list[tuple[str, Path]]:
    """The module, and the packages that are run before it."""
    parts = name.split(".")
    if parts[0] in ("", "dcase_asd", *sys.stdlib_module_names):
        return []
    for home in [homes[parts[0]]] if parts[0] in homes else [folder / parts[0] for folder in folders]:
        stems = {".".join(parts[:count]): home.joinpath(*parts[1:count]) for count in range(1, len(parts) + 1)}
        if found := [(prefix, file) for prefix, stem in stems.items() if (file := _file(stem))]:
            return found
    return []


def _file(stem: Path) -> Path | None:
    files = (stem / "__init__.py", stem.with_name(f"{stem.name}.py"))
    # Python minds the letter case of a name even where the disk does not.
    return next((file for file in files if file.is_file() and file.name in map(_name, file.parent.iterdir())), None)


def _name(path: Path) -> str:
    return path.name
