"""Checking a whole submission: which edition it is for, its layout, its report and each of its systems."""

import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from dcase_asd.challenge.editions import Edition
from dcase_asd.challenge.locations import Location, read_bytes
from dcase_asd.challenge.submission.archive import placeholder_report
from dcase_asd.challenge.submission.check_system import check_system
from dcase_asd.challenge.submission.faults import Fault, placed, unreadable
from dcase_asd.challenge.submission.layout import LABEL, MAX_SYSTEMS, REHEARSAL_MARK, TASK, report_name
from dcase_asd.challenge.system_files import likely_editions, parse_file_name
from dcase_asd.support.errors import UserError, listing

MAX_REPORT_BYTES = 2**26
MAX_SYSTEMS_CHECKED = 16  # with more, it is not one team's submission

Files = Mapping[PurePosixPath, Location]

_OF_A_SYSTEM = re.compile(r"(anomaly_score|decision_result)_.*|.*meta\.ya?ml", re.I)
_PDF_MARGIN = 1024  # readers look this far from either end for a PDF's first and last words


def of_this_task(files: Files) -> Files:
    """One zip may hold a team's entries for several tasks."""
    return {path: file for path, file in files.items() if not re.fullmatch(rf"(?!{TASK}$)task\d+", path.parts[0])}


def system_folders(files: Files) -> list[PurePosixPath]:
    return sorted({path.parent for path in files if _OF_A_SYSTEM.fullmatch(path.name)})


def candidate_editions(files: Files, choices: Sequence[Edition]) -> list[Edition]:
    """Those whose evaluation set fits the files' names best. Only a few files can fit more than one."""
    names = set(filter(None, (parse_file_name(path.name) for path in files)))
    fitting = {
        edition.name: {name for name in names if name.fits(edition) and name.group in edition.groups("eval")}
        for edition in choices
    }
    return [edition for edition in likely_editions(set().union(*fitting.values()), choices) if fitting[edition.name]]


def check_archive(files: Files, edition: Edition | None) -> Iterator[Fault]:
    folders = system_folders(files)
    if len(folders) > MAX_SYSTEMS:
        yield Fault("error", f"has {len(folders)} systems, and at most {MAX_SYSTEMS} are allowed.")
    if len(folders) > MAX_SYSTEMS_CHECKED:
        return
    yield from _check_layout(files, folders)
    yield from _check_report(files, folders)
    if edition is None:
        yield Fault("error", "has no score file of an evaluation set. Development results are not submitted.")
        return
    if not edition.is_official:
        yield Fault(
            "warning", f"was checked by rules for {edition.name} that may not be the organisers'. Compare them."
        )
    contents: dict[PurePosixPath, dict[str, Location]] = {folder: {} for folder in folders}
    for path, file in files.items():
        if path.parent in contents and not _is_pdf(path):
            contents[path.parent][path.name] = file
    for folder, found in contents.items():
        yield from check_system(folder, found, edition)


def _check_layout(files: Files, folders: list[PurePosixPath]) -> Iterator[Fault]:
    for path, file in files.items():
        if path.is_absolute() or ".." in path.parts:
            yield Fault("error", "would be unpacked outside the archive's folder.", str(path))
        elif path.name == REHEARSAL_MARK:
            yield Fault("incomplete", "marks this archive as a rehearsal, which must not be sent in.", str(path))
        elif path.parent not in folders and not _is_pdf(path):
            yield Fault("warning", "is no part of a submission.", str(path))
        if isinstance(file, zipfile.Path) and "\\" in file.at:
            yield Fault("warning", "has backslashes in its paths, which not every tool unpacks into folders.")
    if not folders:
        yield Fault("error", f"has no system. Each goes into a folder {TASK}/<label>/.")
    for folder in folders:
        if folder.parts in ((), (TASK,)):
            yield Fault("error", f"has a system's files lying loose. They belong in {TASK}/<label>/.", str(folder))
        elif len(folder.parts) == 1:
            yield Fault("warning", f"has its systems at the top. The organisers' layout has them in {TASK}/.")
        elif folder.parts[:-1] != (TASK,):
            cause = "has a folder too many" if len(folder.parts) > 2 else "is in the wrong place"
            yield Fault("error", f"{cause}: a system's files belong in {TASK}/<label>/.", str(folder))
    if len(teams := _team_labels(folders)) > 1:
        yield Fault("warning", f"has labels of several teams: {listing(teams)}.")


def _check_report(files: Files, folders: list[PurePosixPath]) -> Iterator[Fault]:
    teams = _team_labels(folders) or ["<Lastname>_<Institute>"]
    # Teams name the report with and without a system's index.
    usual = {folder.parent / report_name(team) for folder in folders for team in teams} | {
        place / f"{folder.name}.technical_report.pdf" for folder in folders for place in (folder, folder.parent)
    }
    reports = [path for path in files if _is_pdf(path)]
    if not reports:
        yield Fault("error", f"lacks the technical report, {TASK}/{report_name(teams[0])}.")
    for path in reports:
        if path not in usual:
            yield Fault("warning", f"is not named as the report usually is: {TASK}/{report_name(teams[0])}.", str(path))
        yield from placed(path, check_pdf(files[path]))


def check_pdf(file: Location) -> Iterator[Fault]:
    try:
        content = read_bytes(file, MAX_REPORT_BYTES)
    except UserError as error:
        yield unreadable(file, error)
        return
    if b"%PDF-" not in content[:_PDF_MARGIN]:
        yield Fault("error", "is not a PDF. Export the report as one.")
    elif content == placeholder_report():
        yield Fault("incomplete", "is the placeholder of a rehearsal, not a report.")
    elif b"%%EOF" not in content[-_PDF_MARGIN:]:
        yield Fault("warning", "does not end as a PDF does, and may be cut short. Open it to check.")


def _is_pdf(path: PurePosixPath) -> bool:
    return path.suffix.lower() == ".pdf"


def _team_labels(folders: Iterable[PurePosixPath]) -> list[str]:
    return sorted({match["team"] for folder in folders if (match := LABEL.fullmatch(folder.name))})
