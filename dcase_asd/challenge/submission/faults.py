"""What a check finds."""

from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from dcase_asd.challenge.locations import Location
from dcase_asd.support.errors import UserError

# "incomplete" is an error too, but the one kind that a rehearsal may have.
Severity = Literal["error", "incomplete", "warning"]


class Fault(NamedTuple):
    severity: Severity
    message: str
    where: str = "."  # a path in the archive, or the archive as a whole


def placed(where: PurePosixPath, faults: Iterable[Fault]) -> list[Fault]:
    return [fault._replace(where=str(where)) for fault in faults]


def unreadable(file: Location, error: UserError) -> Fault:
    """A reader's complaint, less the path at its start."""
    return Fault("error", str(error).removeprefix(str(file)).lstrip(":, "))
