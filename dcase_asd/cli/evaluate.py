"""`dcase-asd evaluate`, and the options that `report` shares with it."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from dcase_asd.cli.options import JsonOption, MachinesOption, WorkspaceOption, YearOption


class PartChoice(StrEnum):
    dev = "dev"
    eval = "eval"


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
    PartChoice | None, typer.Option("--part", help="Which test set. [default: eval with --ground-truth, else dev]")
]
GroundTruthOption = Annotated[
    Path | None,
    typer.Option(
        "--ground-truth", metavar="PATH", help="The evaluation set's labels: an evaluator's folder, or a list."
    ),
]


def evaluate(
    paths: PathsArgument = None,
    year: YearOption = None,
    recipes: SystemsOption = None,
    machines: MachinesOption = None,
    part: PartOption = None,
    ground_truth: GroundTruthOption = None,
    by_machine: Annotated[bool, typer.Option("--by-machine", help="Also show each machine type.")] = False,
    intervals: Annotated[bool, typer.Option(help="Run the bootstrap for intervals and leads.")] = True,
    exports: Annotated[
        list[Path] | None,
        typer.Option("--export", metavar="FILE", help="Also write a .csv, .md, .tex or .json file. May be repeated."),
    ] = None,
    result_csv: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Also write the official evaluator's result file for each system."),
    ] = None,
    as_json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Rank systems by the edition's official metric.

    \b
    Examples:
      dcase-asd evaluate --year 2021 --by-machine
      dcase-asd evaluate submission.zip --ground-truth dcase2022_evaluator
    """
    from dcase_asd.cli.console import progress_bars, say
    from dcase_asd.cli.leaderboard import print_leaderboard
    from dcase_asd.evaluation import exports as formats
    from dcase_asd.evaluation.result_csv import write_result_csvs
    from dcase_asd.steps.evaluate import evaluate as evaluate_step

    with progress_bars() as progress:
        board = evaluate_step(
            paths or (),
            year=year,
            recipes=recipes or (),
            machines=machines or (),
            part=part.value if part else None,
            ground_truth=ground_truth,
            intervals=intervals,
            workspace=workspace,
            progress=progress,
        )
    for path in exports or ():
        formats.export(board, path, by_machine)
    written = [*(exports or ()), *(write_result_csvs(board, result_csv) if result_csv else ())]
    if as_json:
        typer.echo(formats.as_json(board), nl=False)
    else:
        print_leaderboard(board, by_machine)
    for path in written:
        say(f"Wrote {path}", stderr=True)
