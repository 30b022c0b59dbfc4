"""`dcase-asd validate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dcase_asd.cli.options import EditionOption, JsonOption, WorkspaceOption

if TYPE_CHECKING:
    from collections.abc import Sequence

    from dcase_asd.challenge.submission.faults import Fault
    from dcase_asd.commands.validate import Validation


def validate(
    path: Annotated[Path, typer.Argument(metavar="ZIP_OR_FOLDER", help="Best the very zip that will be sent.")],
    year: Annotated[
        str | None, typer.Option("--year", metavar="YEAR", help="The edition. [default: told by the files' names]")
    ] = None,
    rehearsal: Annotated[
        bool, typer.Option("--rehearsal", help="Let it be incomplete. Everything else is checked as ever.")
    ] = False,
    edition: EditionOption = None,
    as_json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Check anyone's submission, and list all its faults.

    The exit status is 1 if there are errors; warnings leave it at 0.

    \b
    Example:
      dcase-asd validate submissions/Lastname_Institute_task2_2021.zip
    """
    from dcase_asd.commands.validate import validate as check

    result = check(path, year=year, edition=edition, workspace=workspace, rehearsal=rehearsal)
    if as_json:
        typer.echo(json.dumps(result.as_json(), indent=2))
    else:
        show_faults("Errors", result.errors, "bold red")
        show_faults("Warnings", result.warnings, "bold yellow")
        _show_verdict(result, rehearsal)
    raise typer.Exit(1 if result.errors else 0)


def show_faults(title: str, faults: "Sequence[Fault]", style: str) -> None:
    from dcase_asd.cli.console import say
    from dcase_asd.commands.validate import fault_lines

    if faults:
        say(f"{title} ({len(faults)}):", style)
        say("".join(f"  - {line}\n" for line in fault_lines(faults)))


def _show_verdict(result: "Validation", checked_as_rehearsal: bool) -> None:
    from dcase_asd.cli.console import say

    systems = "1 system" if len(result.systems) == 1 else f"{len(result.systems)} systems"
    contents = f" ({result.edition}, {systems})" if result.edition else ""
    if result.valid:
        say(f"{result.path}{contents} is a valid submission.", "bold green")
    elif not result.errors:
        say(f"{result.path}{contents} passes as a rehearsal. It is incomplete, and not a valid submission.", "bold")
    elif result.is_rehearsal and not checked_as_rehearsal:
        say(f"{result.path}{contents} is a rehearsal, not a valid submission. Try --rehearsal.", "bold")
    else:
        say(f"{result.path}{contents} is not a valid submission.", "bold red")
