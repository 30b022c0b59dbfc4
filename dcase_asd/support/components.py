"""The base of the parts that a recipe names by `kind`: features, networks and scorers."""

import inspect
import linecache
import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar, Self

from dcase_asd.support.errors import UserError, listing, unknown
from dcase_asd.support.files import AnyPath, digest, fingerprint, remembered_digest
from dcase_asd.support.yaml_files import Schema

_KINDS: dict[str, dict[str, type["Component"]]] = {}


class Settings(Schema):
    # A key leaves out each setting that has its default, or else the value given here. So a default can change, and
    # results that were stored before keep their keys.
    unkeyed_values: ClassVar[dict[str, Any]] = {}

    def changed_settings(self) -> dict[str, Any]:
        """Stored results are keyed by these, so that a new setting does not make them out of date."""
        changed = self.model_dump(mode="json", exclude_defaults=True, exclude=set(self.unkeyed_values))
        return changed | {key: getattr(self, key) for key, v in self.unkeyed_values.items() if getattr(self, key) != v}


class Component(Settings):
    """Defining a subclass with a default for `kind` is all it takes to make that kind known to recipes."""

    family: ClassVar[str]
    # Raise it when the same settings give other results than before. Old results and models are then refused.
    code_version: ClassVar[int] = 1
    _plugin: ClassVar[str] = ""  # the name of the file that defines it, unless it is built in
    _source_digest: ClassVar[str] = ""  # of a plug-in's file or notebook cell
    _cell_run: ClassVar[str] = ""  # differs each time that a notebook cell is run

    kind: str

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        super().__pydantic_init_subclass__(**options)
        if "kind" not in inspect.get_annotations(cls):
            return
        _KINDS.setdefault(cls.family, {})[cls.model_fields["kind"].default] = cls
        if cls.__module__.startswith("dcase_asd."):
            return
        module = inspect.getmodule(cls)
        if file := getattr(module, "__file__", None):
            source = getattr(module, "__plugin_source__", None) or Path(file).read_bytes()
            cls._plugin, cls._source_digest, cls._cell_run = Path(file).name, digest(source), ""
        else:
            cls._plugin = "a notebook cell"
            cls._source_digest, cls._cell_run = digest(_cell_text(cls.__module__).encode()), secrets.token_hex()

    @classmethod
    def of_kind(cls, settings: object) -> Self:
        """Build the subclass that `settings` names."""
        if isinstance(settings, cls):
            return settings
        kinds = _KINDS.get(cls.family, {})
        if not isinstance(settings, dict) or not isinstance(settings.get("kind"), str):
            raise ValueError(f"needs a 'kind', one of {', '.join(kinds)}")
        if settings["kind"] not in kinds:
            raise ValueError(unknown(cls.family, settings["kind"], kinds) + " For one of your own, pass --plugin FILE.")
        component = kinds[settings["kind"]].model_validate(settings)
        assert isinstance(component, cls)
        return component

    @classmethod
    def plugin_name(cls) -> str:
        return cls._plugin

    def files(self) -> Iterable[AnyPath]:
        """The files that it reads, such as weights. Results are tied to their content. A folder means all its files."""
        return ()

    def identity(self) -> object:
        """All that the results depend on, for the keys of systems and cached results.

        Default settings and version 1 are left out, so that adding either keeps stored results valid.
        """
        identity = (self.kind, self.changed_settings(), (self._cell_run or self._source_digest) + self._files_digest())
        return identity if self.code_version == 1 else (*identity, self.code_version)

    def full_version(self) -> str:
        """Saved in a model, and compared when it is loaded on any computer. It includes a plug-in's code."""
        return "+".join(filter(None, (str(self.code_version), self._source_digest, self._files_digest())))

    def summary(self) -> str:
        """The kind, with the settings that differ from its defaults."""
        return " ".join([self.kind, *(f"{key}={value}" for key, value in self.changed_settings().items())])

    def describe(self) -> str:
        """A few words for meta.yaml."""
        return self.kind

    def _files_digest(self) -> str:
        paths = [Path(path) for path in self.files()]
        if missing := [path for path in paths if not path.exists()]:
            raise UserError(f"The {self.family} '{self.kind}' reads {listing(missing)}, which does not exist.")
        files = [
            file for path in paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path]) if file.is_file()
        ]
        return fingerprint([remembered_digest(file) for file in files]) if paths else ""


def _cell_text(module: str) -> str:
    """The source of the notebook cell that is running. Jupyter keeps it in `linecache`."""
    frames = (info.frame for info in inspect.stack(0))
    return next(
        ("".join(linecache.getlines(f.f_code.co_filename)) for f in frames if f.f_globals.get("__name__") == module), ""
    )
