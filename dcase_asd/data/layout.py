"""What a clip is, by its place and name in an edition's official layout."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dcase_asd.challenge.editions import Domain, Edition, Part
from dcase_asd.challenge.names import ClipName, Split, labelled_clip_name, parse_clip_name
from dcase_asd.errors import unknown

WORKSPACE_MARKER = "dcase-workspace.json"
SYNTHETIC_MARKER = "SYNTHETIC.txt"

_SPLIT_FOLDERS: dict[str, Split] = {"train": "train", "test": "test", "source_test": "test", "target_test": "test"}
# The official baseline's relabelled copies, and 2025's extra clips, which no recipe here uses.
UNUSED_FOLDERS = ("test_rename", "supplemental")


class Placement(NamedTuple):
    """The fields of a `Clip` that follow from its path."""

    name: str
    machine: str
    section: int
    part: Part
    split: Split
    domain: Domain | None
    anomalous: bool | None
    attributes: str


class MisplacedError(Exception):
    """Says why an audio file does not belong where it is."""


def walk(root: Path, year: str | None) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Each file below `root` with its relative path. Leaves out a Mac's litter, workspaces and other years' trees."""
    visited = set()
    folders = [("", str(root))]
    while folders:
        prefix, folder = folders.pop()
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        real = os.path.realpath(folder)  # links may form a loop
        if real in visited or (prefix and any(entry.name == WORKSPACE_MARKER for entry in entries)):
            continue
        visited.add(real)
        for entry in entries:
            if entry.name.startswith(".") or entry.name == "__MACOSX":
                continue
            if not entry.is_dir():
                yield prefix + entry.name, entry
            elif not (year and (named := re.match(r"dcase\W?(20\d\d)", entry.name, re.I)) and named[1] != year):
                folders.append((f"{prefix}{entry.name}/", entry.path))


def expected_layout(edition: Edition) -> str:
    machine, sections = next(iter(edition.sections["dev"].items()))
    example = labelled_clip_name(edition, ClipName(sections[0], "source", "train", False, ""), 0)
    tests = "source_test/ and target_test/" if edition.domains == "known" else "test/"
    return (
        f"Expected the {edition.name} edition's zips, or at any depth a folder per machine type with train/ and "
        f"{tests}, as in dev_data/{machine}/train/{example}. For your own recordings use --name in place of --year."
    )


def place(
    machine_folder: str, split_folder: str, file_name: str, edition: Edition, machines: dict[str, str]
) -> Placement:
    """:param machines: the edition's machine types by their lower-case names."""
    split = _SPLIT_FOLDERS.get(split_folder.lower())
    if split is None:
        raise MisplacedError("not in a train or test folder")
    if "_" in split_folder and edition.domains != "known":
        raise MisplacedError(f"{edition.name} has no {split_folder} folders; check --year")
    machine = machines.get(machine_folder.lower())
    if machine is None:
        raise MisplacedError(unknown(f"machine type of {edition.name}", machine_folder, edition.machines).rstrip("."))
    told = parse_clip_name(file_name, edition)
    needs_domain = edition.domains == "known" or (edition.domains == "hidden" and split == "train")
    if told is None or (needs_domain and told.domain is None):
        raise MisplacedError(f"not a clip name of {edition.name}")
    part = edition.part_of(machine, told.section)
    if part is None:
        raise MisplacedError(f"{machine} has no {edition.section_word} {told.section:02d} in {edition.name}")
    if told.split not in (None, split) or (split == "train" and told.anomalous is not False):
        raise MisplacedError(f"its name is not that of a {'normal training' if split == 'train' else 'test'} clip")
    name = file_name.rpartition(".")[0] + ".wav"
    return Placement(name, machine, told.section, part, split, told.domain, told.anomalous, told.attributes)
