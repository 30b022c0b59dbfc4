"""The `fuse` command."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated

import typer

from dcase_asd.cli.options import MachinesOption, SeedOption, WorkspaceOption, YearOption, call_step
from dcase_asd.support.options import takes


class Standardise(StrEnum):
    training = "training"
    test = "test"


@dataclass(frozen=True)
class FuseOptions:
    members: Annotated[
        list[str], typer.Argument(metavar="SYSTEM_OR_PATH...", help="NAME, NAME@SEED, or a folder of score files.")
    ]
    name: Annotated[str, typer.Option("--as", metavar="NAME", help="The name of the new system.")]
    weights: Annotated[str | None, typer.Option(metavar="W,W,...", help="One for each member. [default: equal]")] = None
    tune: Annotated[bool, typer.Option("--tune", help="Search the weights on the development labels.")] = False
    standardise: Annotated[Standardise, typer.Option(help="On which clips. 'test' is stated in meta.yaml.")] = (
        Standardise.training
    )
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="Such as fusion=max, weights=earned or threshold.quantile=0.95."
        ),
    ] = None
    machines: MachinesOption = None
    seed: SeedOption = None
    year: YearOption = None
    workspace: WorkspaceOption = None


@takes(FuseOptions)
def fuse(options: FuseOptions) -> None:
    """Make one system from finished runs and outside score files.

    \b
    Example:
      dcase-asd fuse spectral-knn dense-ae@1 other_team/ --as mixed --weights 2,1,1
    """
    from dcase_asd.cli.console import say
    from dcase_asd.cli.summaries import print_decisions
    from dcase_asd.commands.fuse import fuse

    try:
        numbers = [float(weight) for weight in options.weights.split(",")] if options.weights else []
    except ValueError as error:
        raise typer.BadParameter("expected numbers between commas, such as 2,1,0.5", param_hint="--weights") from error
    fused = call_step(fuse, options, weights=numbers)
    print_decisions(fused.run, fused.decisions)
    say(f"Weights: {', '.join(f'{member} {weight:g}' for member, weight in fused.weights.items())}.")
    if fused.tuning:
        say(f"{options.name}: {fused.tuning}", "yellow")
    say(f"Compare it with: dcase-asd evaluate --year {fused.run.dataset.name}")
