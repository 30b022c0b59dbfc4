"""Reading each kind of record in any format, as it is in the present one."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from dcase_asd.detection.recipe.schema import AnyRecipe, Recipe
from dcase_asd.detection.records import AnyRecord, DetectorRecord, FusionRecord
from dcase_asd.support.components import Component
from dcase_asd.workspace.migrations import format_1, format_2
from dcase_asd.workspace.migrations.formats import parse_versioned
from dcase_asd.workspace.records import Stamp

if TYPE_CHECKING:
    from dcase_asd.workspace.run import Run
    from dcase_asd.workspace.store import Workspace


def manifest(path: Path) -> dict[str, Any]:
    stored = parse_versioned(path.read_bytes(), path)
    return _through(stored, partial(format_1.migrate_manifest, path.parent.name), format_2.migrate_manifest)


def system(path: Path) -> dict[str, Any]:
    return _through(parse_versioned(path.read_bytes(), path), format_1.migrate_system, format_2.migrate_system)


def model_header(header: dict[str, Any]) -> dict[str, Any]:
    return _through(header, format_1.migrate_model, format_2.migrate_model)


def has_header_checksum(header: dict[str, Any]) -> bool:
    return header["format"] > 1


def component_versions(record: DetectorRecord, recipe: Recipe, model: Path) -> dict[str, str]:
    return record.components or format_1.component_versions(recipe, model)


def earlier_identities(recipe: AnyRecipe) -> set[str]:
    return format_2.identities(recipe)


def earlier_versions(part: Component) -> set[str]:
    return format_2.with_digests_of_bytes(part.full_version(), [part])


def model_stamp(stamp: Stamp, read_record: Callable[[], AnyRecord], run: "Run") -> Stamp:
    if stamp.model is None:
        return stamp.model_copy(update={"model": format_1.migrate_model_stamp(stamp, read_record())})
    if stamp.format is None and run.system.finished_members and isinstance(record := read_record(), FusionRecord):
        return format_2.migrate_fusion_stamp(stamp, record, run)
    return stamp


def is_whole_without_checksum(matrix: NDArray[Any]) -> bool:
    return format_2.looks_whole(matrix)


def before_first_write(store: "Workspace") -> None:
    for name in store.dataset_names():
        format_2.give_labels_to_systems(store, store.dataset(name))


def _through(record: dict[str, Any], *steps: Callable[[dict[str, Any]], dict[str, Any]]) -> dict[str, Any]:
    for step in steps[record["format"] - 1 :]:
        record = step(record)
    return record
