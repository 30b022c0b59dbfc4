"""The base of the parts that a recipe names by `kind`: features, networks and scorers."""

import inspect
import secrets
from pathlib import Path
from typing import Any, ClassVar, Self

from dcase_asd.errors import unknown
from dcase_asd.files import digest
from dcase_asd.yaml_files import Schema

_KINDS: dict[str, dict[str, type["Component"]]] = {}


class Component(Schema):
    """Defining a subclass with a default for `kind` is all it takes to make that kind known to recipes."""

    family: ClassVar[str]
    _code_digest: ClassVar[str] = ""

    kind: str

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        super().__pydantic_init_subclass__(**options)
        if "kind" not in inspect.get_annotations(cls):
            return
        _KINDS.setdefault(cls.family, {})[cls.model_fields["kind"].default] = cls
        if not cls.__module__.startswith("dcase_asd."):
            file = getattr(inspect.getmodule(cls), "__file__", None)
            # A notebook cell has no file, so each definition there counts as new code.
            cls._code_digest = digest(Path(file).read_bytes()) if file else secrets.token_hex()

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

    def identity(self) -> object:
        """Whatever the results depend on. Editing a plug-in changes it, so that old results are not reused.

        Defaults are left out, so that a later release can add a setting without making stored results stale.
        """
        return self.kind, self.model_dump(mode="json", exclude_defaults=True), self._code_digest

    def describe(self) -> str:
        """A few words for meta.yaml."""
        return self.kind
