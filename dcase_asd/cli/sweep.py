"""The `sweep` command."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from dcase_asd.cli.evaluate import AgainstOption, ExportsOption, GroundTruthsOption
from dcase_asd.cli.options import (
    Device,
    DeviceOption,
    EpochsOption,
    MachinesOption,
    PluginsOption,
    SeedsOption,
    WorkspaceOption,
    call_step,
    recipe_names,
)
from dcase_asd.support.options import takes


@dataclass(frozen=True)
class SweepOptions:
    recipes: Annotated[
        list[str], typer.Option("--recipe", metavar="RECIPE", autocompletion=recipe_names, help="May be repeated.")
    ]
    years: Annotated[
        list[str] | None,
        typer.Option("--year", "--name", metavar="YEAR|NAME", help="May be repeated. [default: all that are prepared]"),
    ] = None
    seeds: SeedsOption = None
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=A,B", help="A setting's values to try. May be repeated.")
    ] = None
    epochs: EpochsOption = None
    labels: Annotated[
        list[Path] | None, typer.Option("--labels", metavar="CSV", help="Labels to try. May be repeated.")
    ] = None
    machines: MachinesOption = None
    against: AgainstOption = None
    ground_truth: GroundTruthsOption = None
    all_eval: Annotated[
        bool, typer.Option("--all-eval", help="Show every setting's evaluation scores, and not only the best one's.")
    ] = False
    exports: ExportsOption = None
    slurm: Annotated[bool, typer.Option("--slurm", help="Run each job on a Slurm cluster.")] = False
    slurm_settings: Annotated[
        list[str] | None,
        typer.Option(
            "--slurm-set", metavar="KEY=VALUE", help="Such as partition=gpu, gpus_per_node=1 or time=12:00:00."
        ),
    ] = None
    device: DeviceOption = Device.auto
    plugins: PluginsOption = None
    workspace: WorkspaceOption = None


@takes(SweepOptions)
def sweep(options: SweepOptions) -> None:
    """Run recipes x editions x seeds x settings, and rank them.

    \b
    Example:
      dcase-asd sweep --recipe dense-ae --seed 0 --seed 1 --set network.bottleneck=8,16
    """
    from dcase_asd.cli.console import say
    from dcase_asd.cli.leaderboard import print_leaderboard, print_main_table
    from dcase_asd.commands.sweep import sweep
    from dcase_asd.support.errors import UserError, bulleted

    result = call_step(sweep, options)
    if len(result.leaderboards) == 1:
        print_leaderboard(result.leaderboards[0])
    if result.table and (len(result.table.columns) > 1 or result.table.against):
        say("")
        print_main_table(result.table)
    if result.best:
        say(f"Best on the development data: {result.best}", "bold")
    if result.failures:
        headline = f"{len(result.failures)} of {len(result.jobs)} jobs failed. The same command tries only those again."
        raise UserError(bulleted(headline, (f"{job}: {cause}" for job, cause in result.failures.items())))
