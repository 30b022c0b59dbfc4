"""`dcase-asd evaluate`, and the options that `report` shares with it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from dcase_asd.cli.options import (
    EditionOption,
    JsonOption,
    MachinesOption,
    Part,
    WorkspaceOption,
    call_step,
)
from dcase_asd.support.options import takes

PathsArgument = Annotated[
    list[Path] | None,
    typer.Argument(metavar="[PATH]...", help="Folders or zips of score files. [default: the workspace's systems]"),
]
SystemsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--recipe",
        metavar="RECIPE",
        help="Only this system of the workspace, or it too beside each PATH. May be repeated.",
    ),
]
PartOption = Annotated[
    Part | None, typer.Option("--part", help="Which test set. [default: eval with --ground-truth, else dev]")
]
GroundTruthOption = Annotated[
    Path | None,
    typer.Option(
        "--ground-truth", metavar="PATH", help="The evaluation set's labels: an evaluator's folder, or a list."
    ),
]
GroundTruthsOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--ground-truth",
        metavar="PATH",
        help="An evaluation set's labels: an evaluator's folder, or a list. One a year.",
    ),
]
AgainstOption = Annotated[
    str | None, typer.Option("--against", metavar="SYSTEM", help="Test each system's lead over this one.")
]
ExportsOption = Annotated[
    list[Path] | None,
    typer.Option("--export", metavar="FILE", help="Also write a .csv, .md, .tex or .json file. May be repeated."),
]


@dataclass(frozen=True)
class SystemOptions:
    paths: PathsArgument = None
    edition: EditionOption = None
    recipes: SystemsOption = None
    machines: MachinesOption = None
    part: PartOption = None
    against: AgainstOption = None
    workspace: WorkspaceOption = None


@dataclass(frozen=True)
class EvaluateOptions(SystemOptions):
    years: Annotated[
        list[str] | None,
        typer.Option(
            "--year", "--name", metavar="YEAR|NAME", help="The edition. Repeat it for a table of systems by editions."
        ),
    ] = None
    ground_truth: GroundTruthsOption = None
    by_machine: Annotated[bool, typer.Option("--by-machine", help="Also compare the systems on each machine type.")] = (
        False
    )
    intervals: Annotated[bool, typer.Option(help="Run the bootstrap for intervals and leads.")] = True
    exports: ExportsOption = None
    result_csv: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Also write the official evaluator's result file for each system."),
    ] = None
    as_json: JsonOption = False


@takes(EvaluateOptions)
def evaluate(options: EvaluateOptions) -> None:
    """Rank systems by the edition's official metric.

    \b
    Examples:
      dcase-asd evaluate --year 2021 --by-machine
      dcase-asd evaluate --year 2023 --year 2024 --against dense-ae --export table.tex
      dcase-asd evaluate submission.zip --ground-truth dcase2022_evaluator
    """
    from dcase_asd.commands.evaluate import evaluate
    from dcase_asd.evaluation.as_json import as_json

    years = list(dict.fromkeys(options.years or ()))
    board = call_step(evaluate, options, **({"years": None, "year": years[0]} if len(years) == 1 else {}))
    if options.as_json:
        typer.echo(as_json(board), nl=False)
    else:
        from dcase_asd.cli.leaderboard import print_results

        print_results(board, options.by_machine)
