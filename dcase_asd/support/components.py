"""The base of the parts that a recipe names by `kind`: features, networks, losses, scorers and so on."""

import inspect
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar, Self, get_args
from weakref import WeakKeyDictionary

from pydantic import (
    SerializationInfo,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    field_validator,
    model_serializer,
    model_validator,
)

from dcase_asd.support.errors import UserError, listing, unknown
from dcase_asd.support.files import AnyPath, fingerprint, remembered_digest
from dcase_asd.support.plugins.notebook_code import NotebookCode
from dcase_asd.support.plugins.running_code import ModuleCode
from dcase_asd.support.yaml_files import Schema

_KINDS: dict[str, dict[str, type["Component"]]] = {}
_PLUGIN_CODE: WeakKeyDictionary[type, ModuleCode | NotebookCode] = WeakKeyDictionary()


class Settings(Schema):
    """A setting may itself be a component, or a list of them. Each is written as its kind, or as a mapping."""

    # A key leaves out each setting that has its default, or else the value given here. So a default can change, and
    # results that were stored before keep their keys.
    unkeyed_values: ClassVar[dict[str, Any]] = {}

    @model_validator(mode="before")
    @classmethod
    def _with_default_components(cls, values: object) -> object:
        """Defaults are not validated, so one that is only a name would stay text."""
        defaults = {name: field.default for name, field in cls.model_fields.items() if not field.is_required()}
        of_components = {
            name: value for name, value in defaults.items() if isinstance(value, str | dict) and cls._family_of(name)
        }
        return of_components | values if isinstance(values, dict) else values

    @field_validator("*", mode="before")
    @classmethod
    def _build_components(cls, value: object, info: ValidationInfo) -> object:
        family = cls._family_of(str(info.field_name))
        if family is None or value is None:
            return value
        return [*map(family.of_kind, value)] if isinstance(value, list | tuple) else family.of_kind(value)

    @model_serializer(mode="wrap")
    def _dump_components(self, dump: SerializerFunctionWrapHandler, info: SerializationInfo):  # type: ignore[no-untyped-def]
        """Pydantic would write only the fields of their base class."""
        dumped = dump(self)
        for name, parts in self._components_by_setting().items():
            if name in dumped:
                dumped[name] = self._shaped_like(name, [part.model_dump(mode=info.mode) for part in parts])
        return dumped

    def changed_settings(self) -> dict[str, Any]:
        """Stored results are keyed by these, so that a new setting does not make them out of date."""
        nested = self._components_by_setting()
        changed = self.model_dump(mode="json", exclude_defaults=True, exclude={*self.unkeyed_values, *nested})
        changed |= {key: getattr(self, key) for key, v in self.unkeyed_values.items() if getattr(self, key) != v}
        keys = {name: self._shaped_like(name, [part.short_identity() for part in nested[name]]) for name in nested}
        return changed | {name: key for name, key in keys.items() if key != self._default_kind(name)}

    def nested_components(self) -> list["Component"]:
        """At any depth."""
        parts = [part for some in self._components_by_setting().values() for part in some]
        return [one for part in parts for one in (part, *part.nested_components())]

    @classmethod
    def _family_of(cls, name: str) -> type["Component"] | None:
        annotation = cls.model_fields[name].annotation
        types = (one for one in (annotation, *get_args(annotation)) if isinstance(one, type) and not get_args(one))
        return next((one for one in types if issubclass(one, Component)), None)

    @classmethod
    def _default_kind(cls, name: str) -> object:
        default = cls.model_fields[name].default
        return default.short_identity() if isinstance(default, Component) and not default.is_plugin() else default

    def _components_by_setting(self) -> dict[str, list["Component"]]:
        values = {name: getattr(self, name) for name in type(self).model_fields if self._family_of(name)}
        return {name: [one] if isinstance(one, Component) else [*one] for name, one in values.items() if one}

    def _shaped_like(self, name: str, values: list[Any]) -> Any:
        return values[0] if isinstance(getattr(self, name), Component) else values


class Component(Settings):
    """Defining a subclass with a default for `kind` is all it takes to make that kind known to recipes."""

    family: ClassVar[str]
    # Raise it when the same settings give other results than before. Old results and models are then refused.
    code_version: ClassVar[int] = 1

    kind: str

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        super().__pydantic_init_subclass__(**options)
        if "kind" not in inspect.get_annotations(cls):
            return
        _KINDS.setdefault(cls.family, {})[cls.model_fields["kind"].default] = cls
        if cls.is_plugin():
            module = inspect.getmodule(cls)
            is_file = module and Path(getattr(module, "__file__", None) or "").is_file()
            _PLUGIN_CODE[cls] = ModuleCode.of(module) if module and is_file else NotebookCode.of(cls.__module__)

    @classmethod
    def of_kind(cls, settings: object) -> Self:
        """Build the subclass that `settings` names."""
        if isinstance(settings, cls):
            return settings
        kinds = _KINDS.get(cls.family, {})
        settings = {"kind": settings} if isinstance(settings, str) else settings
        if not isinstance(settings, dict) or not isinstance(settings.get("kind"), str):
            raise ValueError(f"needs a 'kind', one of {', '.join(kinds)}")
        if settings["kind"] not in kinds:
            raise ValueError(unknown(cls.family, settings["kind"], kinds) + " For one of your own, pass --plugin FILE.")
        component = kinds[settings["kind"]].model_validate(settings)
        if not isinstance(component, cls):
            raise ValueError(f"the {cls.family} '{component.kind}' is no {cls.__name__}")
        return component

    @classmethod
    def is_plugin(cls) -> bool:
        return not cls.__module__.startswith("dcase_asd.")

    @classmethod
    def can_be_replayed(cls) -> bool:
        """Whether its part of a training step may go into a CUDA graph. A plug-in has to declare `graph_safe`."""
        return getattr(cls, "graph_safe", not cls.is_plugin())

    @classmethod
    def plugin_code(cls) -> ModuleCode | NotebookCode | None:
        return next((_PLUGIN_CODE[one] for one in cls.__mro__ if one in _PLUGIN_CODE), None)

    def files(self) -> Iterable[AnyPath]:
        """The files that it reads, such as weights. Results are tied to their content. A folder means all its files."""
        return ()

    def identity(self) -> object:
        """All that the results depend on, for the keys of systems and cached results.

        Default settings and version 1 are left out, so that adding either keeps stored results valid.
        """
        identity = (self.kind, self.changed_settings(), self.code_digest() + self._files_digest())
        return identity if self.code_version == 1 else (*identity, self.code_version)

    def short_identity(self) -> object:
        """Only the kind, if that says it all."""
        identity = self.identity()
        return self.kind if identity == (self.kind, {}, "") else identity

    def full_version(self) -> str:
        """Saved in a model, and compared when it is loaded on any computer. It includes a plug-in's code."""
        nested = [version for part in self.nested_components() if (version := part.full_version()) != "1"]
        return "+".join(filter(None, (str(self.code_version), self.code_digest(), self._files_digest(), *nested)))

    def code_digest(self) -> str:
        """Empty unless it is a plug-in. Weights that its setting `model` names count as a part of it."""
        if (code := self.plugin_code()) is None:
            return ""
        model = getattr(self, "model", None)
        weights = [Path(model), *sorted(Path(model).glob("*.safetensors"))] if model and isinstance(model, str) else []
        return fingerprint(code.digest(type(self)), [remembered_digest(file) for file in weights if file.is_file()])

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
