"""What a clip is, by its place among a user's own recordings or in MIMII's original layout."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from dcase_asd.challenge.editions import Section
from dcase_asd.data.layout import Placement
from dcase_asd.errors import UserError, bulleted

Role = Literal["train", "normal", "test", "test-normal", "test-faulty"]

EXPECTED_LAYOUT = (
    "Expected WAV or FLAC files of normal sound, in the folder itself or in train/, with test clips, if any, "
    "in test/normal/ and test/faulty/; or MIMII's <machine>/id_00/normal/ and abnormal/."
)
_FAULTY = {
    *("abnormal", "anomalies", "anomalous", "anomaly", "bad", "broken"),
    *("defect", "defective", "fault", "faults", "faulty"),
}
_NORMAL = {"good", "healthy", "normal", "ok"}
ID_FOLDER = re.compile(r"id_(\d{1,2})", re.I)


def place_own(name: str, files: Sequence[tuple[Path, str, Role | None]]) -> list[Placement]:
    """:param files: each file's root, its path below that, and its role if the user stated one for that root."""
    sections, roles = [], []
    for root, path, stated in files:
        machine, section, folders = _section_of(name, root, path)
        sections.append(Section(machine, section))
        roles.append(stated or _role(folders))
    has_training_folder = any(role in ("train", "normal") for role in roles)
    faults = []
    for (root, path, _), role in zip(files, roles, strict=True):
        if re.search(r"[\x00-\x1f\ud800-\udfff]", path):
            faults.append(f"{root / path}: its name has a control character or is not UTF-8; rename it")
        elif role is None and has_training_folder:
            faults.append(f"{root / path}: it is outside the folders for training and test clips")
        elif role in (None, "train", "normal") and _words(path) & _FAULTY:
            faults.append(f"{root / path}: its name calls it faulty, but it lies among the normal training clips")
    if faults:
        raise UserError(bulleted(f"It is not clear what these clips are. {EXPECTED_LAYOUT}", faults, 8))
    _set_normal_clips_aside(sections, roles)
    return [
        Placement(
            name=f"{stated}/{path}" if stated else path,
            machine=machine,
            section=section,
            part="dev",
            split="test" if role in ("test", "test-normal", "test-faulty") else "train",
            domain=None,
            anomalous=None if role == "test" else role == "test-faulty",
            attributes="",
        )
        for (_, path, stated), (machine, section), role in zip(files, sections, roles, strict=True)
    ]


def machine_name(folders: Sequence[str]) -> str:
    """Joins the folders above an ID. That keeps MIMII's noise levels apart, which repeat the same recordings."""
    return re.sub(r"^-", "minus", re.sub(r"[^\w.-]+", "-", "-".join(folders)))


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]+", text.lower()))


def _section_of(name: str, root: Path, path: str) -> tuple[str, int, list[str]]:
    """The machine type, the section, and the folders below them. Only MIMII's layout has more than one of each."""
    folders = path.split("/")[:-1]
    for position, folder in enumerate(folders):
        if match := ID_FOLDER.fullmatch(folder):
            return machine_name(folders[:position] or [root.name]), int(match[1]), folders[position + 1 :]
    return name, 0, folders


def _role(folders: list[str]) -> Role | None:
    words = _words(" ".join(folders))
    if words & {"train", "training"}:
        return "train"
    if words & _FAULTY:
        return "test-faulty"
    if words & {"test", "testing"}:
        return "test-normal" if words & _NORMAL else "test"
    return "normal" if words & _NORMAL else None


def _set_normal_clips_aside(sections: list[Section], roles: list[Role | None]) -> None:
    """Beside faulty clips and with no normal test clips, the last of `normal/` serve as those: at most half of it."""
    positions: dict[tuple[Section, Role | None], list[int]] = defaultdict(list)
    for position, key in enumerate(zip(sections, roles, strict=True)):
        positions[key].append(position)
    for section in set(sections):
        normal = positions[section, "normal"]
        if not positions[section, "test-normal"]:
            for position in normal[len(normal) - min(len(positions[section, "test-faulty"]), len(normal) // 2) :]:
                roles[position] = "test-normal"
