"""Migrating records of format 1. They are changed as they are read, and the files stay as they are."""

from typing import Any

from dcase_asd.challenge.editions import EDITIONS, Edition, Section, own_edition
from dcase_asd.challenge.names import parse_clip_name
from dcase_asd.data.dataset import Clip
from dcase_asd.detectors.records import AnyRecord
from dcase_asd.workspace.records import ModelStamp, Stamp


def migrate_manifest(name: str, stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 looked the edition up by name."""
    sections = [Section.of(Clip(*row)) for row in stored["clips"]]
    return stored | {"edition": _edition(name, sections).model_dump(mode="json")}


def migrate_model(header: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had one kind of record for detectors and fusions, and did not record the components' versions."""
    edition = _edition(header["dataset"], [Section(one["machine"], one["section"]) for one in header["calibrations"]])
    held_out = [one | {"domain": _domain(one["name"], edition), "recording": None} for one in header["held_out"]]
    migrated = header | {"edition": edition, "held_out": held_out}
    if header["members"]:
        migrated["members"] = [migrate_model(member) for member in header["members"]]
        dropped = {"dataset", "classes", "window_frames", "feature_size", "history", "clips"}
    else:
        migrated["components"] = None
        dropped = {"dataset", "members"}
    return {key: value for key, value in migrated.items() if key not in dropped}


def migrate_model_stamp(stamp: Stamp, record: AnyRecord) -> ModelStamp:
    """Format 1 keyed scores by the whole model file."""
    return ModelStamp(scope=record.trained_on, sections=tuple(record.thresholds), scores_key=stamp.digest)


def _edition(name: str, sections: list[Section]) -> Edition:
    return EDITIONS.get(name) or own_edition(name, sections)


def _domain(clip_name: str, edition: Edition) -> str | None:
    named = parse_clip_name(clip_name, edition) if edition.is_challenge else None
    return named.domain if named else None
