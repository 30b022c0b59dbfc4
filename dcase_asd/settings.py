"""The base of every section of a recipe."""

from typing import Any, ClassVar

from dcase_asd.yaml_files import Schema


class Settings(Schema):
    # For settings whose default changed the results of format 1: the value that gives those results.
    format_1_values: ClassVar[dict[str, Any]] = {}

    def changed_settings(self) -> dict[str, Any]:
        """Stored results are keyed by these, so that a new setting does not make them out of date."""
        changed = self.model_dump(mode="json", exclude_defaults=True, exclude=set(self.format_1_values))
        return changed | {key: getattr(self, key) for key, v in self.format_1_values.items() if getattr(self, key) != v}
