"""`dcase-asd package`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dcase_asd.cli.options import EditionOption, PluginsOption, WorkspaceOption, call_step
from dcase_asd.cli.validate import show_faults
from dcase_asd.support.options import takes

if TYPE_CHECKING:
    from dcase_asd.commands.package import Submission


@dataclass(frozen=True)
class PackageOptions:
    recipes: Annotated[
        list[str] | None,
        typer.Option(
            "--recipe",
            metavar="RECIPE",
            help="A trained system to submit. May be repeated. [default: all that have evaluation scores]",
        ),
    ] = None
    systems: Annotated[
        list[Path] | None,
        typer.Option("--system", metavar="DIR", help="A folder or zip of CSVs made elsewhere. May be repeated."),
    ] = None
    year: Annotated[
        str | None, typer.Option("--year", metavar="YEAR", help="The edition. Optional if only one is prepared.")
    ] = None
    seed: Annotated[int | None, typer.Option("--seed", min=0, metavar="N", help="Only runs with this seed.")] = None
    team: Annotated[
        Path | None,
        typer.Option("--team", metavar="FILE", help="The authors. [default: team.yaml, here or in submissions/]"),
    ] = None
    report: Annotated[
        Path | None,
        typer.Option("--report", metavar="PDF", help="The report. [default: report.pdf, here or in submissions/]"),
    ] = None
    rehearsal: Annotated[
        bool, typer.Option("--rehearsal", help="Accept partial data, and no team file or report. Not for sending in.")
    ] = False
    report_material: Annotated[
        bool,
        typer.Option("--report-material", help="Write no zip, but the report's tables and system descriptions."),
    ] = False
    output: Annotated[Path, typer.Option("--output", metavar="DIR", help="Where to write.")] = Path("submissions")
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a different zip of the same name.")] = False
    edition: EditionOption = None
    plugins: PluginsOption = None
    workspace: WorkspaceOption = None


@takes(PackageOptions)
def package(options: PackageOptions) -> None:
    """Write the zip of up to four systems for the organisers.

    \b
    Example:
      dcase-asd package --year 2021 --recipe lenet-mixup --team team.yaml --report report.pdf
    """
    from dcase_asd.cli.console import say
    from dcase_asd.commands.package import Submission, package

    written = call_step(package, options)
    if isinstance(written, Submission):
        show_submission(written)
    else:
        say("\n".join(f"Wrote {path}" for path in written.files))


def show_submission(submission: "Submission") -> None:
    from dcase_asd.cli.console import say

    show_faults("Warnings", submission.warnings, "bold yellow")
    if submission.rehearsal:
        say(f"Wrote {submission.path}: a rehearsal for {submission.edition}, not to be sent in.", "bold")
    else:
        say(f"Wrote {submission.path}: a valid submission for {submission.edition}.", "bold green")
    for label, name in submission.systems.items():
        say(f"  {label}: {name}")
    say(f"  Team: {submission.team_file or 'placeholders'}. Report: {submission.report_file or 'a placeholder'}.")
