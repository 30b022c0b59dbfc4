"""Migrating records of format 1. They are changed as they are read, and the files stay as they are."""

from typing import Any

from dcase_asd.challenge.editions import EDITIONS, Edition, Section, own_edition
from dcase_asd.challenge.names import parse_clip_name
from dcase_asd.data.dataset import Clip, Inputs
from dcase_asd.data.own_layout import Role, clip_role, role_of
from dcase_asd.detection.fusion import MemberScores, scales_of
from dcase_asd.detection.records import AnyRecord, DetectorRecord, SectionScales
from dcase_asd.detection.thresholds import ThresholdRule
from dcase_asd.features.spectral_views import SpectralViews
from dcase_asd.networks.training.settings import Training
from dcase_asd.workspace.records import ModelStamp, Stamp

_BUILT_IN_KINDS = {
    *("waveform", "log-mel", "rank-pooled-log-mel", "spectral-views", "pretrained"),
    *("dense-autoencoder", "lenet", "mobilenet-v2", "protopnet", "multibranch"),
    *("network", "log-odds", "selective-mahalanobis", "gmm", "knn"),
}


def migrate_manifest(name: str, stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 looked the edition up by name, and gave own recordings their roles by words in their folders' names."""
    clips = [Clip(*row) for row in stored["clips"]]
    edition = _edition(name, [Section.of(clip) for clip in clips])
    sources = [[path, role, role or ""] for path, role in stored["sources"]]
    if not edition.is_challenge:
        sources += _stated_roles(clips, stored["folders"], stored["sources"][0][0])
    added: dict[str, Any] = {"labels": None, "supplemental": [], "segment": 0}  # it cut no recordings
    return stored | added | {"edition": edition.model_dump(mode="json"), "sources": sources}


def _stated_roles(clips: list[Clip], folders: list[str], data: str) -> list[list[str]]:
    """A source with a stated role for each folder that would be refused now, so that its clips stay what they were."""
    roles: dict[str, set[Role]] = {}
    for clip in clips:
        folder = clip.path.rpartition("/")[0]
        if folders[clip.source] == data and folder and role_of(folder.split("/")) is None:
            roles.setdefault(folder, set()).add(clip_role(clip))
    # Clips of a folder of normal sound were split between training and testing.
    return [[f"{data}/{folder}", own.pop() if len(own) == 1 else "normal", folder] for folder, own in roles.items()]


def migrate_recipe(recipe: dict[str, Any]) -> dict[str, Any]:
    """Settings that did not exist yet get the values that keep the recipe's results."""
    migrated = recipe | {"threshold": ThresholdRule.format_1_values | recipe["threshold"]}
    if "members" in recipe:
        return migrated | {"members": [one | {"recipe": migrate_recipe(one["recipe"])} for one in recipe["members"]]}
    if recipe["network"]:
        migrated["training"] = Training.format_1_values | recipe["training"]
    if recipe["features"]["kind"] == "spectral-views":
        migrated["features"] = SpectralViews.format_1_values | recipe["features"]
    return migrated


def migrate_system(stored: dict[str, Any]) -> dict[str, Any]:
    recipe = stored["recipe"]
    recipes = [member["recipe"] for member in recipe["members"]] if "members" in recipe else [recipe]
    kinds = {one[part]["kind"] for one in recipes for part in ("features", "network", "scorer") if one[part]}
    inputs = Inputs(labels=bool(stored["description"]["attribute_usage"]))
    return stored | {"recipe": migrate_recipe(recipe), "inputs": inputs, "is_opaque": not kinds <= _BUILT_IN_KINDS}


def migrate_model(header: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had one kind of record for detectors and fusions, and did not record the components' versions."""
    edition = _edition(header["dataset"], [Section(one["machine"], one["section"]) for one in header["calibrations"]])
    held_out = [one | {"domain": _domain(one["name"], edition), "recording": None} for one in header["held_out"]]
    migrated = header | {"edition": edition, "held_out": held_out, "recipe": migrate_recipe(header["recipe"])}
    if header["members"]:
        migrated["members"] = [migrate_model(member) for member in header["members"]]
        migrated |= {"rule": header["recipe"]["fusion"], "scales": _scales(migrated)}
        dropped = {"dataset", "classes", "window_frames", "feature_size", "history", "clips"}
    else:
        migrated["components"] = None
        dropped = {"dataset", "members"}
    return {key: value for key, value in migrated.items() if key not in dropped}


def migrate_model_stamp(stamp: Stamp, record: AnyRecord) -> ModelStamp:
    """Format 1 keyed scores by the whole model file."""
    return ModelStamp(scope=record.trained_on, sections=tuple(record.thresholds), scores_key=stamp.digest)


def _scales(fusion: dict[str, Any]) -> list[SectionScales]:
    """Format 1 worked them out again for each clip."""
    members = [DetectorRecord.model_validate(member) for member in fusion["members"]]
    weights = [member["weight"] for member in fusion["recipe"]["members"] for _ in member["seeds"]]
    scales = []
    for section in (Section(one["machine"], one["section"]) for one in fusion["calibrations"]):
        own = zip((member for member in members if section in member.thresholds), weights, strict=True)
        scales.append(scales_of([MemberScores(m.recipe["name"], m.held_out, weight) for m, weight in own], section))
    return scales


def _edition(name: str, sections: list[Section]) -> Edition:
    return EDITIONS.get(name) or own_edition(name, sections)


def _domain(clip_name: str, edition: Edition) -> str | None:
    named = parse_clip_name(clip_name, edition) if edition.is_challenge else None
    return named.domain if named else None
