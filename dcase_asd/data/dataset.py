"""A prepared data set: its clips, and what is known of each."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from dcase_asd.challenge.editions import EDITIONS, Domain, Edition, Group, Part, own_edition
from dcase_asd.challenge.names import Split
from dcase_asd.errors import UserError, unknown
from dcase_asd.files import fingerprint

SAMPLE_RATE = 16_000  # of every edition; other audio is resampled to it


class Clip(NamedTuple):
    source: int  # which of the data set's folders holds it
    path: str  # below that folder, with forward slashes
    name: str  # its row's name in a score file
    machine: str
    section: int
    part: Part
    split: Split
    domain: Domain | None
    anomalous: bool | None  # None where the name hides the label
    attributes: str
    rate: int
    channels: int
    samples: int
    digest: str  # of the file's content
    stat: str  # size and times; while they are unchanged the file is not read again


class Scope(NamedTuple):
    """All machine types, one of them, or one section of one."""

    machine: str | None = None
    section: int | None = None

    def holds(self, item: Clip | Group) -> bool:
        return self.machine in (None, item.machine) and self.section in (None, item.section)

    @property
    def name(self) -> str:
        section = "" if self.section is None else f"_section_{self.section:02d}"
        return (self.machine or "all-machines") + section


def clips_fingerprint(clips: Iterable[Clip]) -> str:
    """Changes when a clip is added, removed, renamed or altered, but not when the data is moved."""
    return fingerprint([(clip.machine, clip.section, clip.name, clip.digest) for clip in clips])


@dataclass(frozen=True)
class Dataset:
    name: str  # an edition's year, or the user's name for their own recordings
    folders: tuple[Path, ...]
    clips: tuple[Clip, ...]  # sorted by machine type, section, split and name
    synthetic: bool = False
    left_out: Mapping[str, int] = field(default_factory=dict)  # how many files the scan passed over, by reason

    @cached_property
    def edition(self) -> Edition:
        if self.name in EDITIONS:
            return EDITIONS[self.name]
        sections = {m: tuple(sorted({c.section for c in self.clips if c.machine == m})) for m in self.machines}
        return own_edition(self.name, sections)

    @cached_property
    def machines(self) -> list[str]:
        return sorted({clip.machine for clip in self.clips})

    def choose_machines(self, names: Sequence[str]) -> list[str]:
        """The named machine types in their proper case, or all of them if none is named."""
        return choose_machines(names, self.machines)

    def file(self, clip: Clip) -> Path:
        return self.folders[clip.source] / clip.path

    def require_files(self) -> None:
        for folder in self.folders:
            if not folder.exists():
                raise UserError(
                    f"The audio is no longer in {folder}. If you moved it, run: "
                    f"dcase-asd prepare --year {self.name} --data NEW_PLACE. Models and scores are kept."
                )

    def group_of(self, clip: Clip) -> Group:
        return self.edition.group(clip.machine, clip.section, clip.domain)

    def training_clips(self, scope: Scope) -> list[Clip]:
        return [clip for clip in self.clips if clip.split == "train" and scope.holds(clip)]

    def test_clips(self, part: Part) -> dict[Group, list[Clip]]:
        return self._test_clips.get(part, {})

    @cached_property
    def _test_clips(self) -> dict[Part, dict[Group, list[Clip]]]:
        parts: dict[Part, dict[Group, list[Clip]]] = {}
        for clip in self.clips:
            if clip.split == "test":
                parts.setdefault(clip.part, {}).setdefault(self.group_of(clip), []).append(clip)
        return parts


def choose_machines(names: Sequence[str], choices: Sequence[str]) -> list[str]:
    by_lower_case = {machine.lower(): machine for machine in choices}
    for name in names:
        if name.lower() not in by_lower_case:
            raise UserError(unknown("machine type", name, choices))
    return sorted({by_lower_case[name.lower()] for name in names}) or list(choices)
