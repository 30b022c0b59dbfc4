"""The `package` step: from up to four systems to the zip that the organisers get."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import filelock

from dcase_asd.challenge.editions import Edition, Group
from dcase_asd.challenge.names import evaluation_clip_names
from dcase_asd.challenge.submission.archive import archive_bytes, placeholder_report
from dcase_asd.challenge.submission.check_archive import MAX_REPORT_BYTES, check_pdf
from dcase_asd.challenge.submission.faults import Fault
from dcase_asd.challenge.submission.layout import PLACEHOLDER, TASK, system_label
from dcase_asd.challenge.submission.team import TEMPLATE, Team, read_team
from dcase_asd.commands.report_material import ReportMaterial, report_material_for
from dcase_asd.commands.submitted_systems import (
    TEAM_FILE,
    USUAL_FOLDERS,
    Candidate,
    Selection,
    SystemChoice,
    described_by,
    find_file,
    select_systems,
)
from dcase_asd.commands.validate import fault_lines, validate_as
from dcase_asd.evaluation.coverage import group_name
from dcase_asd.support.errors import UserError, bulleted, listing
from dcase_asd.support.files import AnyPath, read_limited, write_atomically
from dcase_asd.support.options import takes

REPORT_FILE = "report.pdf"

_ALL = 100  # as a list's limit: more than an edition has score files


@dataclass(frozen=True)
class Submission:
    path: Path
    edition: str
    rehearsal: bool
    systems: dict[str, str]  # their names, by label
    team_file: Path | None  # these two are None where a rehearsal has a placeholder
    report_file: Path | None
    warnings: tuple[Fault, ...]


@dataclass(frozen=True, kw_only=True)
class PackageRequest(SystemChoice):
    report: AnyPath | None = None
    rehearsal: bool = False
    report_material: bool = False
    overwrite: bool = False
    look_in: Sequence[Path] = USUAL_FOLDERS


@takes(PackageRequest)
def package(request: PackageRequest) -> Submission | ReportMaterial:
    """Write a validated archive into the folder `output`, or refuse with a list of all that is missing.

    :param recipes: the runs to submit, in order. With no `systems` either, all that have evaluation scores.
    :param rehearsal: accept partial or synthetic data, and no team file or report. It cannot be sent in.
    :param systems: folders or zips of CSVs from outside the workspace. They follow the runs.
    :param report_material: write no archive, but the tables and system descriptions for the technical report.
    :param overwrite: replace a different archive of the same name.
    :param look_in: where `team.yaml` and `report.pdf` are looked for if they are not given.
    """
    return report_material_for(request) if request.report_material else write_submission(request)


def write_submission(request: PackageRequest) -> Submission:
    selection, rehearsal = select_systems(request), request.rehearsal
    edition = selection.edition
    team_file = find_file(request.team, TEAM_FILE, request.look_in)
    report_file = find_file(request.report, REPORT_FILE, request.look_in)
    authors, team_faults = _read_team(team_file)
    entries = described_by(authors, selection.systems, request.progress)
    faults = [*_system_faults(selection), *_report_faults(report_file), *team_faults, *_questions(entries)]
    _refuse_any([fault for fault in faults if fault.severity == "error" or not rehearsal], edition)

    pdf = read_limited(report_file, MAX_REPORT_BYTES) if report_file else placeholder_report()
    audio = " on synthetic audio" if selection.synthetic else ""
    notice = f"A rehearsal{audio}. It is not a submission: do not send it in."
    content = archive_bytes(edition, authors, entries, pdf, notice if rehearsal else None)
    prefix = "rehearsal_" if rehearsal else ""
    path = Path(request.output) / f"{prefix}{authors.team_label}_{TASK}_{edition.name}.zip"
    warnings = _validated(content, edition, rehearsal)
    _save(path, content, request.overwrite)
    names = {system_label(authors.team_label, index): entry.name for index, entry in enumerate(entries, 1)}
    return Submission(path, edition.name, rehearsal, names, team_file, report_file, warnings)


def _read_team(path: Path | None) -> tuple[Team, list[Fault]]:
    """The team, or placeholders, so that the other faults can be listed too."""
    try:
        team = read_team(path)
    except UserError as error:
        return read_team(None), [Fault("error", str(error))]
    if path is None:
        advice = f"There is no team file. Pass --team, or fill in this and save it as {TEAM_FILE}:\n{TEMPLATE.rstrip()}"
        return team, [Fault("incomplete", advice)]
    if team.has_placeholders:
        return team, [Fault("incomplete", f"{path} still has {PLACEHOLDER} in it. Fill in your own details.")]
    return team, []


def _questions(systems: Sequence[Candidate]) -> Iterator[Fault]:
    for system in systems:
        if keys := [key for key, value in system.facts.description.items() if value == PLACEHOLDER]:
            lines = "".join(f"\n      {key}: ..." for key in keys)
            yield Fault(
                "incomplete",
                f"{system.name} has a plug-in or stored embeddings, so only you know what it uses. Say so in the team "
                f'file, with "none" where nothing applies:\nsystems:\n  {system.key}:\n    description:{lines}',
            )


def _report_faults(path: Path | None) -> list[Fault]:
    if path is None:
        advice = f"Save it as {REPORT_FILE} or pass --report; --report-material writes its tables."
        return [Fault("incomplete", f"There is no technical report. {advice}")]
    return [f._replace(message=f"{path} {f.message}") for f in check_pdf(path) if f.severity != "warning"]


def _system_faults(selection: Selection) -> Iterator[Fault]:
    edition, dataset = selection.edition, selection.dataset
    if selection.synthetic:
        yield Fault("incomplete", "The audio is synthetic, so it can only make a rehearsal.")
    if dataset:
        prepared = {group: [clip.name for clip in clips] for group, clips in dataset.test_clips("eval").items()}
        if lacking := [group for group in edition.groups("eval") if _absent(edition, group, prepared.get(group, ()))]:
            yield Fault(
                "incomplete",
                f"The prepared data lacks evaluation clips of {_named(edition, lacking)}. Add them, and the additional "
                f"training set: dcase-asd prepare --year {edition.name} (--data DIR | --download)",
            )
    for system in selection.systems:
        yield from (fault._replace(message=f"{system.name} {fault.message}") for fault in _file_faults(system, edition))


def _file_faults(system: Candidate, edition: Edition) -> Iterator[Fault]:
    if system.stale:
        yield Fault("error", f"has out-of-date scores for {_named(edition, system.stale)}. {system.remedy}")
    if unscored := [group for group in edition.groups("eval") if group not in (*system.scores, *system.stale)]:
        message = f"has no evaluation scores for {_named(edition, unscored)}. {system.remedy}"
        yield Fault("incomplete" if system.scores else "error", message)
    if edition.submits_decisions and (undecided := [group for group in system.scores if group not in system.decisions]):
        yield Fault("error", f"has no decisions for {_named(edition, undecided)}. {system.remedy}")
    absent = {group: names for group, rows in system.scores.items() if (names := _absent(edition, group, rows))}
    if absent:
        count, example = sum(map(len, absent.values())), next(iter(absent.values()))[0]
        yield Fault("incomplete", f"has no score for {count:,} clips of {_named(edition, absent)}, such as {example}.")


def _absent(edition: Edition, group: Group, names: Iterable[str]) -> list[str]:
    return sorted(set(evaluation_clip_names(edition, group)).difference(names))


def _named(edition: Edition, groups: Iterable[Group]) -> str:
    """Names a machine type once if all its groups are meant."""
    meant = list(groups)
    in_part = {group.machine for group in edition.groups("eval") if group not in meant}
    return listing(dict.fromkeys(group_name(edition, g) if g.machine in in_part else g.machine for g in meant), _ALL)


def _refuse_any(faults: Sequence[Fault], edition: Edition) -> None:
    if faults:
        headline = f"No archive was written: this would not be a valid submission for {edition.name}."
        could_rehearse = all(fault.severity == "incomplete" for fault in faults)
        hint = "\nTo try out the packaging with what there is, add --rehearsal." if could_rehearse else ""
        raise UserError(bulleted(headline, (fault.message for fault in faults), _ALL) + hint)


def _validated(content: bytes, edition: Edition, rehearsal: bool) -> tuple[Fault, ...]:
    """Check the very bytes that will be sent, and return the warnings."""
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder) / "draft.zip"
        draft.write_bytes(content)
        result = validate_as(draft, [edition], rehearsal)
    _refuse_any([Fault("error", line) for line in fault_lines(result.errors)], edition)
    return result.warnings


def _save(path: Path, content: bytes, overwrite: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(path.with_name(".package.lock")):  # or two commands could both find the name free
        if path.exists() and path.stat().st_size == len(content) and path.read_bytes() == content:
            return
        if path.exists() and not overwrite:
            raise UserError(
                f"{path} exists, and differs from the new archive. "
                "Move it, choose another folder with --output, or replace it with --overwrite."
            )
        write_atomically(path, content)
