"""`dcase-asd report`."""

from pathlib import Path
from typing import Annotated

import typer

from dcase_asd.cli.evaluate import GroundTruthOption, PartOption, PathsArgument, SystemsOption
from dcase_asd.cli.options import MachinesOption, WorkspaceOption, YearOption


def report(
    paths: PathsArgument = None,
    year: YearOption = None,
    recipes: SystemsOption = None,
    machines: MachinesOption = None,
    part: PartOption = None,
    ground_truth: GroundTruthOption = None,
    output: Annotated[
        Path | None, typer.Option("--output", metavar="FILE", help="[default: report-YEAR-PART.html]")
    ] = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Write an HTML page of results, with playable mistakes.

    \b
    Example:
      dcase-asd report --year 2021 --output results.html
    """
    from dcase_asd.cli.console import progress_bars, say
    from dcase_asd.steps.report import report as report_step

    with progress_bars() as progress:
        path = report_step(
            paths or (),
            year=year,
            recipes=recipes or (),
            machines=machines or (),
            part=part.value if part else None,
            ground_truth=ground_truth,
            output=output,
            workspace=workspace,
            progress=progress,
        )
    say(f"Wrote {path}. Open it in a browser.")
