"""What a clip is, by its place among a user's own recordings or in MIMII's original layout. Nothing is guessed."""

import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from dcase_asd.challenge.editions import Section
from dcase_asd.data.dataset import Clip
from dcase_asd.data.layout import Placement
from dcase_asd.support.errors import UserError, bulleted

Role = Literal["train", "normal", "test", "test-normal", "test-faulty", "ignore"]

EXPECTED_LAYOUT = (
    "Expected audio files of normal sound, in the folder itself or in train/, with test clips, if any, "
    "in test/normal/ and test/faulty/; or MIMII's <machine>/id_00/normal/ and abnormal/."
)
ID_FOLDER = re.compile(r"id_(\d{1,2})", re.I)

_ROLES: dict[str, Role] = {
    "train": "train",
    "train/normal": "train",
    "normal": "normal",
    "faulty": "test-faulty",
    "abnormal": "test-faulty",
    "test": "test",
    "test/normal": "test-normal",
    "test/faulty": "test-faulty",
    "test/abnormal": "test-faulty",
}
_CONTRADICTS = {
    "train": {"test", "faulty", "abnormal"},
    "test-normal": {"train", "faulty", "abnormal"},
    "test-faulty": {"train", "normal"},
}
_CALLED_FAULTY = re.compile(r"faulty|abnormal|anomal", re.I)


class OwnFile(NamedTuple):
    root: Path
    path: str  # below the root
    name: str  # of its clip
    role: Role | None  # if the user stated one for the root


def role_of(folders: Sequence[str]) -> Role | None:
    """The role that these folders below the data's root give to their clips."""
    return _ROLES.get("/".join(_split_at_id(folders)[2]).lower())


def clip_role(clip: Clip) -> Role:
    if clip.split == "train":
        return "train"
    return "test" if clip.anomalous is None else "test-faulty" if clip.anomalous else "test-normal"


def machine_name(folders: Sequence[str]) -> str:
    """Joins the folders above an ID. That keeps MIMII's noise levels apart, which repeat the same recordings."""
    return re.sub(r"^-", "minus", re.sub(r"[^\w.-]+", "-", "-".join(folders)))


def place_own(name: str, data: Path, files: Sequence[OwnFile]) -> list[Placement]:
    sections = [_section(name, data, file) for file in files]
    roles = _roles(data, files)
    _set_normal_clips_aside(sections, roles)
    return [
        Placement(
            name=file.name,
            machine=section.machine,
            section=section.number,
            part="dev",
            split="train" if role in ("train", "normal") else "test",
            domain=None,
            anomalous=None if role == "test" else role == "test-faulty",
            attributes="",
        )
        for file, section, role in zip(files, sections, roles, strict=True)
    ]


def _split_at_id(folders: Sequence[str]) -> tuple[Sequence[str], int | None, Sequence[str]]:
    """The folders above MIMII's ID folder, the ID, and the folders below it."""
    for position, folder in enumerate(folders):
        if match := ID_FOLDER.fullmatch(folder):
            return folders[:position], int(match[1]), folders[position + 1 :]
    return (), None, folders


def _section(name: str, data: Path, file: OwnFile) -> Section:
    """Only MIMII's layout has more than one machine type or section."""
    path = file.root / file.path
    above, number, _ = _split_at_id(path.relative_to(data if path.is_relative_to(data) else file.root).parent.parts)
    return Section(name, 0) if number is None else Section(machine_name(above or [data.name]), number)


def _roles(data: Path, files: Sequence[OwnFile]) -> list[Role]:
    named = [role_of(file.path.split("/")[:-1]) if file.root == data else None for file in files]
    found = [role or file.role for file, role in zip(files, named, strict=True)]
    has_training_folder = "train" in named or "normal" in named
    faults: dict[str, None] = {}
    for file, role in zip(files, found, strict=True):
        path, folder = file.root / file.path, file.path.rpartition("/")[0]
        if re.search(r"[\x00-\x1f\ud800-\udfff]", file.name):
            faults[f"{path}: its name has a control character or is not UTF-8; rename it"] = None
        elif role is None and folder:
            faults[_unknown_folder(path.parent)] = None
        elif role is None and has_training_folder:
            faults[f"{path}: it lies beside the folder of training clips; move it into a folder"] = None
        elif role and role == file.role and (other := _CONTRADICTS.get(role, set()) & set(folder.lower().split("/"))):
            faults[f"{path.parent}: it is called {min(other)}, but lies in a --{role} folder; give it a role too"] = (
                None
            )
        elif role in (None, "train", "normal") and not file.role and _CALLED_FAULTY.search(file.path):
            faults[f"{path}: its name calls it faulty, but it lies among the normal training clips"] = None
    if faults:
        raise UserError(bulleted(f"It is not clear what these clips are. {EXPECTED_LAYOUT}", faults, 8))
    return [role or "train" for role in found]


def _unknown_folder(folder: Path) -> str:
    return (
        f"{folder}: this folder's name gives it no role. Add --train {shlex.quote(str(folder))} if it holds normal "
        "sound to train on, or else --test-normal, --test-faulty, --test (unlabelled) or --ignore"
    )


def _set_normal_clips_aside(sections: list[Section], roles: list[Role]) -> None:
    """Beside faulty clips and with no normal test clips, the last of `normal/` serve as those: at most half of it."""
    positions: dict[tuple[Section, Role], list[int]] = defaultdict(list)
    for position, key in enumerate(zip(sections, roles, strict=True)):
        positions[key].append(position)
    for section in set(sections):
        normal = positions[section, "normal"]
        if not positions[section, "test-normal"]:
            count = min(len(positions[section, "test-faulty"]), len(normal) // 2)
            for position in normal[len(normal) - count :]:
                roles[position] = "test-normal"
