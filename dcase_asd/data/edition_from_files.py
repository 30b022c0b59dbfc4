"""Working out an unknown edition's machine types, parts, sections and domains from its files."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePath
from typing import Any, NamedTuple

from dcase_asd.challenge.editions import DOMAINS, Edition, Part, Section
from dcase_asd.challenge.names import USUAL_EVALUATION_COUNT, ClipName, parse_clip_name
from dcase_asd.data.layout import SPLIT_FOLDERS
from dcase_asd.support.yaml_files import checked

_SECTIONS = {"section_word": "section"}
_PART_FOLDER = re.compile(r"(?P<dev>dev(elopment)?)(?![a-z])|(eval(uation)?|additional)(?![a-z])", re.I)


class _Clue(NamedTuple):
    path: PurePath
    name: ClipName
    is_test: bool


def with_found_sections(edition: Edition, paths: Iterable[str]) -> Edition:
    """Assumed rules are worked out afresh. A user's rules stay, and only gain the sections that they do not list."""
    files = [path for path in map(PurePath, paths) if path.parent.name.lower() in SPLIT_FOLDERS]
    values = edition.model_dump()
    if edition.origin == "assumed":
        values |= {"sections": {"dev": {}, "eval": {}}, "evaluation_counts": (), "numbered_from_one": ()}
        values |= _grammar(edition, files)
    rules = Edition(**values)
    clues: dict[Section, list[_Clue]] = defaultdict(list)
    spelling = {machine.lower(): machine for machine in rules.machines}
    for path in files:
        if name := parse_clip_name(path.name, rules):
            machine = spelling.setdefault(path.parts[-3].lower(), path.parts[-3])
            clues[Section(machine, name.section)].append(_Clue(path, name, path.parent.name.lower() != "train"))
    for section, own in sorted(clues.items()):
        part = rules.part_of(*section) or _part(own)
        numbers = values["sections"][part]
        numbers[section.machine] = tuple(sorted({*numbers.get(section.machine, ()), section.number}))
        if part == "eval":
            _add_counts(values, rules, section, [clue for clue in own if clue.is_test])
    return checked(Edition, values, f"The edition that the folders of {edition.name} make")


def _grammar(edition: Edition, files: list[PurePath]) -> dict[str, str]:
    with_sections = edition.model_copy(update=_SECTIONS)
    if not any(parse_clip_name(path.name, with_sections) for path in files):
        return {"section_word": "id", "domains": "none"} if files else {}
    if any("_" in path.parent.name for path in files):
        return _SECTIONS | {"domains": "known"}
    named = (f"_{domain}_" in path.name.lower() for path in files for domain in DOMAINS)
    return _SECTIONS | {"domains": "hidden" if any(named) else "none"}


def _part(clues: list[_Clue]) -> Part:
    """Test clips without labels are for the evaluation. Before they are out, a folder's or an archive's name tells."""
    if tests := [clue for clue in clues if clue.is_test]:
        return "eval" if all(clue.name.anomalous is None for clue in tests) else "dev"
    folders = reversed(clues[0].path.parts[-6:-3])
    return next(("dev" if match["dev"] else "eval" for name in folders if (match := _PART_FOLDER.match(name))), "dev")


def _add_counts(values: dict[str, Any], rules: Edition, section: Section, tests: list[_Clue]) -> None:
    if any(Section.of(count) == section for count in rules.evaluation_counts):
        return
    numbers: dict[str | None, list[int]] = defaultdict(list)
    for clue in tests:
        if clue.name.anomalous is None and (digits := re.search(r"\d+$", clue.path.stem)):
            numbers[rules.group(*section, clue.name.domain).domain].append(int(digits[0]))
    for domain, own in numbers.items():
        first = min(1, *own)
        if first == 1 and section.machine not in values["numbered_from_one"]:
            values["numbered_from_one"] += (section.machine,)
        if (clips := max(own) + 1 - first) != USUAL_EVALUATION_COUNT:
            count = {"machine": section.machine, "section": section.number, "domain": domain, "clips": clips}
            values["evaluation_counts"] += (count,)
