"""Running a user's own Python file, whose networks, features or scorers then become known to recipes."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from dcase_asd.support.errors import UserError
from dcase_asd.support.files import as_paths, fingerprint

# The source of each loaded plug-in by its path, so that worker processes can run the very same code.
LOADED: dict[Path, bytes] = {}


def load_plugin(path: str | Path) -> None:
    """Only the user can ask for this. Neither a recipe nor a model can name code to run."""
    path = Path(path).resolve()
    if path.suffix != ".py" or not path.is_file():
        raise UserError(f"--plugin {path}: expected a Python file.")
    run_plugin(path, path.read_bytes())


def load_plugins(paths: Sequence[str | Path]) -> None:
    for path in as_paths(paths):
        load_plugin(path)


def run_plugin(path: Path, source: bytes) -> None:
    name = f"dcase_asd_plugin_{fingerprint(str(path))}"
    sys.modules[name] = module = ModuleType(name)
    vars(module).update(__file__=str(path), __plugin_source__=source)
    exec(compile(source, path, "exec"), vars(module))
    LOADED[path] = source


@dataclass(frozen=True, kw_only=True)
class WithPlugins:
    """For the options of a command that reads recipes or models."""

    plugins: Sequence[str | Path] = ()

    def __post_init__(self) -> None:
        load_plugins(self.plugins)
