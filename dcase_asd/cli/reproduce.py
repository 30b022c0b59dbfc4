"""The `reproduce` command."""

from dataclasses import dataclass
from typing import Annotated

import typer

from dcase_asd.cli.evaluate import ExportsOption
from dcase_asd.cli.options import (
    Device,
    DeviceOption,
    EpochsOption,
    MachinesOption,
    SeedsOption,
    WorkspaceOption,
    call_step,
)
from dcase_asd.support.options import takes


@dataclass(frozen=True)
class ReproduceOptions:
    years: Annotated[
        list[str] | None,
        typer.Option(
            "--year", metavar="YEAR", help="2020 or 2021. May be repeated. [default: those that are prepared]"
        ),
    ] = None
    seeds: SeedsOption = None
    epochs: EpochsOption = None
    machines: MachinesOption = None
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only tell what it would cost.")] = False
    exports: ExportsOption = None
    device: DeviceOption = Device.auto
    workspace: WorkspaceOption = None


@takes(ReproduceOptions)
def reproduce(options: ReproduceOptions) -> None:
    """Train the two reports' systems, and compare with their tables.

    \b
    Example:
      dcase-asd reproduce --year 2020 --dry-run
    """
    from dcase_asd.cli.leaderboard import print_tables
    from dcase_asd.commands.reproduce import reproduce
    from dcase_asd.evaluation.beside_reports import beside_layout
    from dcase_asd.support.errors import UserError, bulleted

    done = call_step(reproduce, options)
    shown, notes = beside_layout(done.results)
    print_tables(shown, notes, [note for note in notes if note[0].isdecimal()])
    if done.failures:
        raise UserError(bulleted("Some systems failed. The same command tries only those again.", done.failures))
