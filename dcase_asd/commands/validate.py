"""Check anyone's submission, zipped or not, for everything that would keep the organisers from scoring it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from dcase_asd.challenge.editions import Edition, is_later_year
from dcase_asd.challenge.locations import files_in
from dcase_asd.challenge.submission import check_archive as checks
from dcase_asd.challenge.submission.faults import Fault, unreadable
from dcase_asd.challenge.submission.layout import LABEL, REHEARSAL_MARK, TASK
from dcase_asd.challenge.system_files import edition_of_files
from dcase_asd.support.errors import UserError, listing
from dcase_asd.support.files import AnyPath
from dcase_asd.support.options import checks_arguments
from dcase_asd.workspace.store import Workspace, WorkspaceLike


@dataclass(frozen=True)
class Validation:
    path: Path
    edition: str | None
    systems: tuple[str, ...]  # their labels
    is_rehearsal: bool  # the archive says so itself
    errors: tuple[Fault, ...]
    warnings: tuple[Fault, ...]
    waived: tuple[Fault, ...]  # what a rehearsal lacks; errors, unless it was checked as one

    @property
    def valid(self) -> bool:
        """Whether it can be sent in, which a rehearsal never can."""
        return not self.errors and not self.waived

    def as_json(self) -> dict[str, object]:
        faults = {"errors": self.errors, "warnings": self.warnings, "waived": self.waived}
        return {
            "path": str(self.path),
            "valid": self.valid,
            "rehearsal": self.is_rehearsal,
            "edition": self.edition,
            "systems": self.systems,
            **{key: [{"where": f.where, "message": f.message} for f in found] for key, found in faults.items()},
        }


@checks_arguments
def validate(
    path: AnyPath,
    *,
    year: int | str | None = None,
    edition: AnyPath | None = None,
    rehearsal: bool = False,
    workspace: WorkspaceLike = None,
) -> Validation:
    """List all faults of a submission. Nothing is unpacked.

    :param year: the edition; by default the files' names tell it.
    :param edition: a file with the rules, for a year that this release does not know and the workspace does not hold.
    :param rehearsal: let files, clips, the team's details and the report be incomplete. All else is checked as ever.
    """
    named = re.search(rf"{TASK}_(\d{{4}})\.zip$", str(path))
    if year is None and edition is None and named and is_later_year(named[1]):
        year = named[1]
    return validate_as(Path(path), Workspace(workspace).editions(year, edition), rehearsal)


def validate_as(path: Path, choices: Sequence[Edition], rehearsal: bool) -> Validation:
    edition = choices[0] if len(choices) == 1 else None
    try:
        with files_in(path) as found:
            files = checks.of_this_task({_own_name(path) / name: file for name, file in found.items()})
            if edition and not edition.machines:
                edition = edition_of_files(edition, {name.name: file for name, file in files.items()}, lambda _: False)
            edition, faults = (edition, []) if edition else _work_out_edition(files, choices)
            faults += checks.check_archive(files, edition)
    except UserError as error:
        if not path.exists():
            raise
        files, faults = {}, [unreadable(path, error)]
    faults = list(dict.fromkeys(faults))
    waivable = ("incomplete",) if rehearsal else ()
    return Validation(
        path,
        edition.name if edition else None,
        tuple(folder.name for folder in checks.system_folders(files)),
        any(name.name == REHEARSAL_MARK for name in files),
        errors=tuple(fault for fault in faults if fault.severity not in ("warning", *waivable)),
        warnings=tuple(fault for fault in faults if fault.severity == "warning"),
        waived=tuple(fault for fault in faults if fault.severity in waivable),
    )


def fault_lines(faults: Iterable[Fault]) -> list[str]:
    """One line for each fault, or for all the files that share one."""
    places: dict[str, list[str]] = {}
    for fault in faults:
        places.setdefault(fault.message, []).append("The submission" if fault.where == "." else fault.where)
    return [
        f"{where[0]}{f' and {len(where) - 1} more' if len(where) > 1 else ''}: {message}"
        for message, where in places.items()
    ]


def _own_name(path: Path) -> str:
    """A folder that is itself `task2` or a system stands for that level of the archive; any other, for the zip."""
    name = path.resolve().name
    return name if path.is_dir() and (name == TASK or LABEL.fullmatch(name)) else ""


def _work_out_edition(files: checks.Files, choices: Sequence[Edition]) -> tuple[Edition | None, list[Fault]]:
    editions = checks.candidate_editions(files, choices)
    if len(editions) < 2:
        return next(iter(editions), None), []
    years = listing(edition.name for edition in editions)
    return editions[-1], [Fault("warning", f"fits {years}, and was checked as the latest. Choose with --year.")]
