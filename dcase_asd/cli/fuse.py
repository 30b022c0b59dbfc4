"""The `fuse` command."""

from enum import StrEnum
from typing import Annotated

import typer

from dcase_asd.cli.options import WorkspaceOption, YearOption


class Standardise(StrEnum):
    training = "training"
    test = "test"


def fuse(
    members: Annotated[
        list[str], typer.Argument(metavar="SYSTEM_OR_PATH...", help="NAME, NAME@SEED, or a folder of score files.")
    ],
    name: Annotated[str, typer.Option("--as", metavar="NAME", help="The name of the new system.")],
    weights: Annotated[
        str | None, typer.Option(metavar="W,W,...", help="One for each member. [default: equal]")
    ] = None,
    tune: Annotated[bool, typer.Option("--tune", help="Search the weights on the development labels.")] = False,
    standardise: Annotated[
        Standardise, typer.Option(help="On which clips. 'test' is stated in meta.yaml.")
    ] = Standardise.training,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Such as threshold.quantile=0.95.")
    ] = None,
    year: YearOption = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Make one system from finished runs and outside score files.

    \b
    Example:
      dcase-asd fuse spectral-knn dense-ae@1 other_team/ --as mixed --weights 2,1,1
    """
    from dcase_asd.cli.console import progress_bars, say
    from dcase_asd.cli.summaries import print_decisions
    from dcase_asd.commands.fuse import fuse

    try:
        numbers = [float(weight) for weight in weights.split(",")] if weights else []
    except ValueError as error:
        raise typer.BadParameter("expected numbers between commas, such as 2,1,0.5", param_hint="--weights") from error
    with progress_bars() as progress:
        fused = fuse(
            members, name, weights=numbers, tune=tune, standardise=standardise.value, settings=settings or (),
            year=year, workspace=workspace, progress=progress,
        )  # fmt: skip
    print_decisions(fused.run, fused.decisions)
    say(f"Weights: {', '.join(f'{member} {weight:g}' for member, weight in fused.weights.items())}.")
    if fused.tuning:
        say(f"{name}: {fused.tuning}", "yellow")
    say(f"Compare it with: dcase-asd evaluate --year {fused.run.dataset.name}")
