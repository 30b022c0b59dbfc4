"""Running a user's own Python file, whose networks, features or scorers then become known to recipes."""

import importlib.util
import sys
from pathlib import Path

from dcase_asd.errors import UserError
from dcase_asd.files import fingerprint


def load_plugin(path: str | Path) -> None:
    """Only the user can ask for this. Neither a recipe nor a model can name code to run."""
    path = Path(path).resolve()
    name = f"dcase_asd_plugin_{fingerprint(str(path))}"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None or not path.is_file():
        raise UserError(f"--plugin {path}: expected a Python file.")
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    # Compiled from the text, as cached bytecode can miss an edit made within the same second.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
