"""`dcase-asd report`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from dcase_asd.cli.evaluate import GroundTruthOption, SystemOptions
from dcase_asd.cli.options import YearOption, call_step
from dcase_asd.support.options import takes


@dataclass(frozen=True)
class ReportOptions(SystemOptions):
    year: YearOption = None
    ground_truth: GroundTruthOption = None
    output: Annotated[
        Path | None, typer.Option("--output", metavar="FILE", help="[default: report-YEAR-PART.html]")
    ] = None


@takes(ReportOptions)
def report(options: ReportOptions) -> None:
    """Write an HTML page of results, with playable mistakes.

    \b
    Example:
      dcase-asd report --year 2021 --output results.html
    """
    from dcase_asd.cli.console import say
    from dcase_asd.commands.report import report

    say(f"Wrote {call_step(report, options)}. Open it in a browser.")
