"""The `sweep` command."""

from typing import Annotated

import typer

from dcase_asd.cli.options import (
    Device,
    DeviceOption,
    EpochsOption,
    MachinesOption,
    PluginsOption,
    WorkspaceOption,
    recipe_names,
)


def sweep(
    recipes: Annotated[
        list[str], typer.Option("--recipe", metavar="RECIPE", autocompletion=recipe_names, help="May be repeated.")
    ],
    years: Annotated[
        list[str] | None,
        typer.Option("--year", "--name", metavar="YEAR|NAME", help="May be repeated. [default: all that are prepared]"),
    ] = None,
    seeds: Annotated[
        list[int] | None,
        typer.Option("--seed", min=0, max=2**32 - 1, metavar="N", help="May be repeated. [default: 0]"),
    ] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=A,B", help="A setting's values to try. May be repeated.")
    ] = None,
    epochs: EpochsOption = None,
    machines: MachinesOption = None,
    slurm: Annotated[bool, typer.Option("--slurm", help="Run each job on a Slurm cluster.")] = False,
    slurm_settings: Annotated[
        list[str] | None,
        typer.Option(
            "--slurm-set", metavar="KEY=VALUE", help="Such as partition=gpu, gpus_per_node=1 or time=12:00:00."
        ),
    ] = None,
    device: DeviceOption = Device.auto,
    plugins: PluginsOption = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Run recipes x editions x seeds x settings, and rank them.

    \b
    Example:
      dcase-asd sweep --recipe dense-ae --seed 0 --seed 1 --set network.bottleneck=8,16
    """
    from dcase_asd.cli.console import progress_bars
    from dcase_asd.cli.leaderboard import print_leaderboard
    from dcase_asd.commands.sweep import sweep
    from dcase_asd.support.errors import UserError, bulleted

    with progress_bars() as progress:
        result = sweep(
            recipes, years or (), seeds=seeds or (0,), settings=settings or (), epochs=epochs, machines=machines or (),
            device=device.value, plugins=plugins or (), slurm=slurm, slurm_settings=slurm_settings or (),
            workspace=workspace, progress=progress,
        )  # fmt: skip
    for leaderboard in result.leaderboards:
        print_leaderboard(leaderboard)
    if result.failures:
        headline = f"{len(result.failures)} of {len(result.jobs)} jobs failed. The same command tries only those again."
        raise UserError(bulleted(headline, (f"{job}: {cause}" for job, cause in result.failures.items())))
