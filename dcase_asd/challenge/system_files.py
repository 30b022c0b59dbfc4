"""Finding systems among files, and telling the edition and the part from the files' names."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple, cast

from dcase_asd.challenge.editions import EDITIONS, PARTS, Domain, Edition, Group, Part
from dcase_asd.challenge.locations import Location, files_in
from dcase_asd.challenge.names import FileKind, file_name
from dcase_asd.challenge.score_files import read_scores
from dcase_asd.support.errors import UserError, bulleted, listing
from dcase_asd.support.yaml_files import checked

_CLAIMS_TO_BE_A_RESULT = re.compile(r"(anomaly_score|decision_result)_.*\.csv", re.I)
_BASELINE_VARIANT = re.compile(r"(?:seed(\d{1,20}))?_?(.*)", re.S)
_FILE_NAME = re.compile(
    r"(?P<kind>anomaly_score|decision_result|ground_truth)_(?:DCASE(?P<year>\d{4})T2)?(?P<machine>.+?)"
    r"_(?P<word>id|section)_(?P<section>\d\d)(?:_(?P<domain>source|target))?(?:_test)?"
    r"(?:_(?P<variant>seed\d+.*?)(?:_Eval)?)?\.csv",
    re.A,
)


class FileName(NamedTuple):
    """What the name of a score, decision or ground-truth file tells."""

    kind: str
    group: Group
    section_word: str
    year: str | None  # only NTT's baseline gives the year, and its seed and tag
    variant: str

    def fits(self, edition: Edition) -> bool:
        return (
            self.year in (None, edition.name)
            and (self.year is not None or self.section_word == edition.section_word)
            and (self.group.domain is not None) == (edition.domains == "known")
            and edition.part_of(self.group.machine, self.group.section) is not None
        )


@dataclass(frozen=True)
class SystemFiles:
    """One system's CSVs for one part of the data."""

    folder: PurePosixPath  # below the folder or zip that was searched
    variant: str  # tells apart several runs of NTT's baseline in one folder; otherwise empty
    editions: tuple[Edition, ...]  # several where their files have the same names, and then also the same metric
    part: Part
    scores: dict[Group, Location]
    decisions: dict[Group, Location]


def parse_file_name(name: str) -> FileName | None:
    """Reads the official spelling, that without `_test`, and that of NTT's baseline."""
    match = _FILE_NAME.fullmatch(name)
    if match is None:
        return None
    group = Group(match["machine"], int(match["section"]), cast(Domain | None, match["domain"]))
    variant = re.sub(r"_id\([\d_]*\)", "", match["variant"] or "")  # the sections trained on differ by machine type
    return FileName(match["kind"], group, match["word"], match["year"], variant)


def likely_editions(names: Iterable[FileName], choices: Iterable[Edition] = EDITIONS.values()) -> tuple[Edition, ...]:
    """The editions that fit the most names; among those, the ones of which the names make up a whole part."""
    unique, editions = set(names), {edition.name: edition for edition in choices}
    fitting = {year: {name.group for name in unique if name.fits(edition)} for year, edition in editions.items()}
    most = max(map(len, fitting.values()), default=0)
    best = [editions[year] for year, groups in fitting.items() if len(groups) == most > 0]
    whole = [edition for edition in best if any(set() < set(edition.groups(p)) <= fitting[edition.name] for p in PARTS)]
    return tuple(whole or best)


def find_systems(files: Mapping[PurePosixPath, Location], choices: Sequence[Edition]) -> list[SystemFiles]:
    """The systems among `locations.files_in(...)`: one for each folder, variant and part that has score files.

    A file that starts like a score or decision file, but is none of the edition's, is refused.
    """
    folders: dict[PurePosixPath, dict[str, Location]] = {}
    for path, file in files.items():
        if _CLAIMS_TO_BE_A_RESULT.fullmatch(path.name):
            folders.setdefault(path.parent, {})[path.name] = file
    return [system for folder, found in folders.items() for system in _systems_in(folder, found, choices)]


def _systems_in(folder: PurePosixPath, files: Mapping[str, Location], choices: Sequence[Edition]) -> list[SystemFiles]:
    names = {text: parse_file_name(text) for text in files}
    edition = choices[0] if len(choices) == 1 else None
    if edition and not edition.machines:
        edition = edition_of_files(edition, files, _has_labelled_rows)
    editions = (edition,) if edition else likely_editions(filter(None, names.values()), choices)
    systems: dict[tuple[str, Part], SystemFiles] = {}
    faults = []
    for text, name in names.items():
        if name is None or not editions or not name.fits(editions[0]):
            faults.append(f"{text}: {_misfit(text, name, editions or choices)}")
            continue
        part = cast(Part, editions[0].part_of(name.group.machine, name.group.section))
        system = systems.setdefault((name.variant, part), SystemFiles(folder, name.variant, editions, part, {}, {}))
        found = system.scores if name.kind == "anomaly_score" else system.decisions
        if name.group in found:
            faults.append(f"{text}: a second file for the clips of {found[name.group].name}")
        found[name.group] = files[text]
    if faults:
        where = next(iter(files.values())).parent
        of_edition = f"of the {editions[0].name} edition" if len(editions) == 1 else "of one edition"
        step = "Check --year, or rename" if edition else "Give --year if it is a new one, or rename"
        raise UserError(bulleted(f"{where} has files that are not {of_edition}. {step} or remove them:", faults, 8))
    return [system for system in systems.values() if system.scores]


def edition_of_files(
    assumed: Edition, files: Mapping[str, Location], is_development: Callable[[Location], bool]
) -> Edition:
    """An unknown year that was never prepared has the machine types and sections that its score files name."""
    names = {text: name for text in files if (name := parse_file_name(text)) and name.kind == "anomaly_score"}
    sections: dict[Part, dict[str, tuple[int, ...]]] = {"dev": {}, "eval": {}}
    for text, name in names.items():
        numbers, machine = sections["dev" if is_development(files[text]) else "eval"], name.group.machine
        numbers[machine] = tuple(sorted({*numbers.get(machine, ()), name.group.section}))
    domains = "known" if any(name.group.domain for name in names.values()) else assumed.domains
    return checked(
        Edition, assumed.model_dump() | {"sections": sections, "domains": domains}, "The score files' edition"
    )


def _has_labelled_rows(file: Location) -> bool:
    return any("normal" in name or "anomaly" in name for name in read_scores(file))


def _misfit(text: str, name: FileName | None, editions: Sequence[Edition]) -> str:
    kind: FileKind = "anomaly_score" if text.lower().startswith("anomaly") else "decision_result"
    official = [file_name(kind, edition, group) for edition in editions for p in PARTS for group in edition.groups(p)]
    for proper in official:
        if text.lower() in (proper.lower(), proper.lower().replace("_test.csv", ".csv")):
            return f"letter case counts, and it must be {proper}"
    if name and name.year in EDITIONS and EDITIONS[name.year].domains == "known" and not name.group.domain:
        return f"{name.year} is scored by domain, so split it into a source file and a target file"
    if name and (others := [year for year, edition in EDITIONS.items() if name.fits(edition)]):
        return f"it belongs to {listing(others)}"
    example = official[0] if official else "anomaly_score_fan_section_00_test.csv"
    return f"no such machine type, section or domain; the names are like {example}"


class OutsideRun(NamedTuple):
    name: str
    seed: int | None
    files: SystemFiles


def find_runs(paths: Sequence[Path], editions: Sequence[Edition], open_zips: ExitStack) -> list[OutsideRun]:
    """Every system below the paths, named after its folder. Their files can be read until `open_zips` is closed."""
    found: dict[tuple[Path, str, str], SystemFiles] = {}
    for path in paths:
        systems = find_systems(open_zips.enter_context(files_in(path)), editions)
        if not systems:
            raise UserError(f"{path} holds no anomaly_score_*.csv. Give the folder or zip of a system's score files.")
        found |= {(path.resolve() / files.folder, files.variant, files.part): files for files in systems}
    names = _short_names({folder for folder, _, _ in found})
    runs = []
    for (folder, variant, _), files in found.items():
        match = _BASELINE_VARIANT.fullmatch(variant)
        assert match, "every part of the pattern is optional"
        name = f"{names[folder]} {match[2]}".rstrip()
        runs.append(OutsideRun(name, int(match[1]) if match[1] else None, files))
    return runs


def common_editions(runs: Sequence[OutsideRun]) -> list[Edition]:
    """The editions that all the runs may be of."""
    years = set.intersection(*({edition.name for edition in run.files.editions} for run in runs))
    fullest = max(
        runs, key=lambda run: len(run.files.scores)
    )  # an unknown year has only the machine types of its files
    editions = [edition for edition in fullest.files.editions if edition.name in years]
    if not editions:
        found = (f"{run.name}: {either(run.files.editions)}" for run in runs)
        raise UserError(bulleted("These systems are of different editions. Evaluate one edition at a time:", found, 8))
    return editions


def either(editions: Sequence[Edition]) -> str:
    return " or ".join(edition.name for edition in editions)


def _short_names(folders: set[Path]) -> dict[Path, str]:
    """Each folder's name, with as many of its parents as tell it from the others."""
    depths = dict.fromkeys(folders, 1)
    while True:
        names = {folder: "/".join(folder.parts[-depth:]) for folder, depth in depths.items()}
        uses = Counter(names.values())
        if len(uses) == len(names):
            return {folder: name.encode(errors="replace").decode() for folder, name in names.items()}
        depths = {folder: depth + (uses[names[folder]] > 1) for folder, depth in depths.items()}
