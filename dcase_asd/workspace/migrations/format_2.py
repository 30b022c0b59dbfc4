"""From the records of format 2 to those of format 3."""

import json
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dcase_asd.challenge.editions import OwnRules, Section
from dcase_asd.data.dataset import Dataset
from dcase_asd.detection.recipe.schema import SYSTEM_NAME, AnyRecipe, FusionRecipe
from dcase_asd.detection.records import FusionRecord, StoredInput, Tuning
from dcase_asd.detection.table import normal_scores
from dcase_asd.support.components import Component
from dcase_asd.support.errors import UserError
from dcase_asd.support.files import digest, fingerprint
from dcase_asd.support.yaml_files import checked
from dcase_asd.workspace.members import OutsideMember
from dcase_asd.workspace.records import Stamp

if TYPE_CHECKING:
    from dcase_asd.workspace.run import Run
    from dcase_asd.workspace.store import Workspace

_DISK_BLOCK = 4096  # bytes


def migrate_manifest(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 2 wrote a stored embedding as audio with a rate of 0."""

    def clip(row: list[Any]) -> list[Any]:
        return [*row[:10], row[10:13] if row[10] else row[11:13], *row[13:]]

    rows = {key: list(map(clip, stored[key])) for key in ("clips", "supplemental")}
    return {"cuts": True} | stored | rows | {"rules": _rules(stored["edition"])}


def migrate_system(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 2 had a record of its own for what `fuse` made, and kept no recipe for it."""
    migrated = {key: value for key, value in stored.items() if key not in ("fused", "format")}
    if not (fused := stored.get("fused")):
        return migrated
    members = []
    for address, weight in zip(fused["members"], fused["weights"], strict=True):
        run = re.fullmatch(rf"({SYSTEM_NAME})@(\d+)", address)
        member = {"system": run[1], "seeds": [int(run[2])]} if run else {"folder": address}
        members.append(member | {"weight": 1.0 if fused["caveat"] else weight})
    values = {"name": stored["name"], "summary": stored["summary"], "members": members}
    values |= {"weights": "tuned" if fused["caveat"] else "fixed"} | {k: fused[k] for k in ("standardise", "threshold")}
    recipe = checked(FusionRecipe, values, stored["name"])
    return migrated | {"recipe": recipe.model_dump(mode="json"), "identity": fingerprint(recipe.identity())}


def migrate_model(header: dict[str, Any]) -> dict[str, Any]:
    migrated = {key: value for key, value in header.items() if key not in ("format", "edition", "stored_shape")}
    if "members" in header:
        migrated["members"] = list(map(migrate_model, header["members"]))
    elif header.get("stored_shape"):
        migrated["stored"] = StoredInput(header["stored_shape"])
    return migrated | {"rules": _rules(header["edition"])}


def migrate_fusion_stamp(stamp: Stamp, record: FusionRecord, run: "Run") -> Stamp:
    """Format 2 tied a fusion to its training clips alone. Its links and scales show if its members have changed."""
    assert stamp.model
    scope, sections = stamp.model.scope, stamp.model.sections
    made_from = run.made_from(scope, sections)
    if made_from is None or stamp.made_from != run.dataset.training_fingerprint(scope, run.system.inputs):
        return stamp
    digests = {state for member in run.members for state in member.states.values()}
    means = {Section.of(one): [scale.mean for scale in one.scales] for one in record.scales}
    for number, member in enumerate(run.members):
        if isinstance(member, OutsideMember) or not record.held_out:
            test, held_out = member.table
            own = {str(g): {n: row.score for n, row in test[g].items()} for g in test if Section.of(g) in sections}
            digests.add(fingerprint(own))
            for section in sections if record.held_out else ():
                normal = normal_scores(held_out.get(section, ()), section)
                if not normal or np.mean(normal) != means[section][number]:
                    return stamp
    if not digests.issuperset(link.digest for link in record.linked):
        return stamp
    caveat = json.loads((run.folder.parent / "system.json").read_bytes()).get("fused", {}).get("caveat", "")
    figures = [float(figure) / 100 for figure in re.findall(r"\d+\.\d+", caveat)]
    model = stamp.model.model_copy(update={"tuning": Tuning(*figures) if figures else None})
    return stamp.model_copy(update={"made_from": made_from, "model": model})


def give_labels_to_systems(store: "Workspace", dataset: Dataset) -> None:
    """Format 2 kept a user's labels in the data set, for all its systems. The next scan takes them out."""
    if dataset.label_file is None:
        return
    try:
        labels = store.read_labels(dataset, dataset.label_file)
    except UserError:
        labels = store.remember_labels(
            dataset.label_file, {clip.key: clip.label for clip in dataset.clips if clip.label}
        )
    for system in store.systems(dataset):
        if system.inputs.labels and not system.labels and not system.finished_members:
            store.save_system(dataset, system.model_copy(update={"labels": labels}))


def identities(recipe: AnyRecipe) -> set[str]:
    """Those that format 2 may have given the recipe. It keyed augmentations by their settings, without their kinds."""
    text = json.dumps(recipe.identity())
    for training in (one.training for one in recipe.recipes if one.training.augment):
        present, earlier = training.changed_settings()["augment"], [one.changed_settings() for one in training.augment]
        text = text.replace(f'"augment": {json.dumps(present)}', f'"augment": {json.dumps(earlier)}')
    parts = [part for one in recipe.recipes for part in one.components]
    return {fingerprint(json.loads(one)) for one in with_digests_of_bytes(text, parts)}


def with_digests_of_bytes(key: str, parts: Sequence[Component]) -> set[str]:
    """Format 2 knew a plug-in by the bytes of its file or cell, which may have had other line ends."""
    keys = [key] * 3
    for part in parts:
        if code := part.plugin_code():
            unix = code.text.replace(b"\r\n", b"\n")
            texts, present = (code.text, unix, unix.replace(b"\n", b"\r\n")), part.code_digest()
            keys = [one.replace(present, digest(text)) for one, text in zip(keys, texts, strict=True)]
    return set(keys)


def looks_whole(matrix: NDArray[Any]) -> bool:
    """Format 2 cached matrices without a checksum. Most damage leaves a block of zeros, or absurd values."""
    return bytes(_DISK_BLOCK) not in matrix.tobytes() and bool(np.abs(matrix).max() < 1e15)


def _rules(edition: dict[str, Any]) -> dict[str, Any]:
    """Format 2 wrote one's own recordings as an edition."""
    return {key: edition[key] for key in OwnRules.model_fields} if edition["origin"] == "own" else edition
