"""From the records of format 1 to those of format 2."""

import json
import sys
from pathlib import Path
from typing import Any

from dcase_asd.challenge.editions import EDITIONS, Edition, OwnRules, Rules, Section
from dcase_asd.challenge.names import parse_clip_name
from dcase_asd.data.dataset import AudioFormat, Clip, Inputs
from dcase_asd.data.own_layout import Role, clip_role, role_of
from dcase_asd.data.windowing import LONGEST_CLIP_SECONDS, SEGMENT_SECONDS, Windowing
from dcase_asd.detection.fusion import scale_of
from dcase_asd.detection.recipe.schema import Recipe, parse_recipe
from dcase_asd.detection.records import AnyRecord, SectionScales
from dcase_asd.detection.table import HeldOutScore, normal_scores
from dcase_asd.support.errors import UserError
from dcase_asd.workspace.migrations.format_2 import identities
from dcase_asd.workspace.records import ModelStamp, Stamp

_BUILT_IN_KINDS = {
    *("waveform", "log-mel", "rank-pooled-log-mel", "spectral-views", "pretrained"),
    *("dense-autoencoder", "lenet", "mobilenet-v2", "protopnet", "multibranch"),
    *("network", "log-odds", "selective-mahalanobis", "gmm", "knn"),
}


def migrate_manifest(name: str, stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 looked the edition up by name, and gave own recordings their roles by words in their folders' names."""
    clips = [Clip._make([*row[:10], AudioFormat(*row[10:13]), *row[13:], "", 0, None]) for row in stored["clips"]]
    rules = _rules(name, [Section.of(clip) for clip in clips])
    sources = [[path, role, role or ""] for path, role in stored["sources"]]
    if isinstance(rules, OwnRules):
        sources += _stated_roles(clips, stored["folders"], stored["sources"][0][0])
    added: dict[str, Any] = {"labels": None, "supplemental": [], "segment": None, "cuts": False}
    return stored | added | {"edition": rules.model_dump(mode="json"), "sources": sources}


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
    migrated = recipe | {"threshold": {"per_domain": False} | recipe["threshold"]}
    if "members" in recipe:
        return migrated | {"members": [one | {"recipe": migrate_recipe(one["recipe"])} for one in recipe["members"]]}
    if recipe["network"]:
        migrated["training"] = {"target_held_out": 0} | recipe["training"]
    if recipe["features"]["kind"] == "spectral-views":
        migrated["features"] = {"normalise": False} | recipe["features"]
    return migrated


def migrate_system(stored: dict[str, Any]) -> dict[str, Any]:
    recipe = stored["recipe"]
    recipes = [member["recipe"] for member in recipe["members"]] if "members" in recipe else [recipe]
    kinds = {one[part]["kind"] for one in recipes for part in ("features", "network", "scorer") if one[part]}
    inputs = Inputs(labels=bool(stored["description"]["attribute_usage"]))
    return stored | {"recipe": migrate_recipe(recipe), "inputs": inputs, "is_opaque": not kinds <= _BUILT_IN_KINDS}


def migrate_model(header: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had one kind of record for detectors and fusions, and knew nothing of the training clips' sound."""
    rules = _rules(header["dataset"], _sections(header))
    held_out = [one | {"domain": _domain(one["name"], rules), "recording": None} for one in header["held_out"]]
    migrated = header | {
        "edition": rules.model_dump(),
        "held_out": held_out,
        "recipe": migrate_recipe(header["recipe"]),
    }
    if header["members"]:
        migrated["members"] = [migrate_model(member) for member in header["members"]]
        migrated |= {"rule": header["recipe"]["fusion"], "scales": _scales(migrated)}
        dropped = {"dataset", "classes", "window_frames", "feature_size", "history", "clips"}
    else:
        whole_up_to = LONGEST_CLIP_SECONDS if isinstance(rules, Edition) else sys.float_info.max
        migrated |= {"components": {}, "windowing": Windowing(SEGMENT_SECONDS, whole_up_to)}
        dropped = {"dataset", "members"}
    return {key: value for key, value in migrated.items() if key not in dropped}


def component_versions(recipe: Recipe, model: Path) -> dict[str, str]:
    """Format 1 did not record them. An edited plug-in shows only while the model still lies beside its system."""
    system = model.resolve().parent.parent.parent / "system.json"
    if system.is_file() and (stored := json.loads(system.read_bytes())).get("format") == 1:
        whole = parse_recipe(migrate_recipe(stored["recipe"]), system)
        if stored["identity"] not in identities(whole):
            raise UserError(f"{model}: a plug-in or encoder has changed since it was trained. Train it again.")
    return {part.family: part.full_version() for part in recipe.components if part.code_version == 1}


def migrate_model_stamp(stamp: Stamp, record: AnyRecord) -> ModelStamp:
    """Format 1 keyed scores by the whole model file."""
    return ModelStamp(scope=record.trained_on, sections=tuple(record.thresholds), scores_key=stamp.digest)


def _scales(fusion: dict[str, Any]) -> list[SectionScales]:
    """Format 1 worked them out again for each clip."""
    weights = [member["weight"] for member in fusion["recipe"]["members"] for _ in member["seeds"]]
    found = []
    for section in _sections(fusion):
        own = (
            [HeldOutScore(**row) for row in one["held_out"]] for one in fusion["members"] if section in _sections(one)
        )
        scales = (scale_of("a member", normal_scores(one, section), w) for one, w in zip(own, weights, strict=True))
        found.append(SectionScales(machine=section.machine, section=section.number, scales=tuple(scales)))
    return found


def _sections(header: dict[str, Any]) -> list[Section]:
    return [Section(one["machine"], one["section"]) for one in header["calibrations"]]


def _rules(name: str, sections: list[Section]) -> Rules:
    return EDITIONS.get(name) or OwnRules.of(name, sections)


def _domain(clip_name: str, rules: Rules) -> str | None:
    named = parse_clip_name(clip_name, rules) if rules.has_official_names else None
    return named.domain if named else None
