"""The `prepare` command."""

from pathlib import Path
from typing import Annotated

import typer

from dcase_asd.cli.options import DataOption, MachinesOption, Part, WorkspaceOption


def prepare(
    year: Annotated[
        str,
        typer.Option(
            "--year",
            "--name",
            metavar="YEAR|NAME",
            help="The edition, 2020 to 2026, or a name for your own recordings.",
        ),
    ],
    data: DataOption = None,
    download: Annotated[bool, typer.Option("--download", help="Fetch the edition from Zenodo.")] = False,
    part: Annotated[Part | None, typer.Option(help="Download only this part.")] = None,
    machines: MachinesOption = None,
    test_normal: Annotated[Path | None, typer.Option(metavar="DIR", help="Your own normal test clips.")] = None,
    test_faulty: Annotated[Path | None, typer.Option(metavar="DIR", help="Your own faulty test clips.")] = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Check the audio and list what there is. The source is only read.

    \b
    Examples:
      dcase-asd prepare --year 2021 --data ~/dcase2021
      dcase-asd prepare --name my-pump --data recordings
    """
    from dcase_asd.challenge.editions import PARTS
    from dcase_asd.cli.console import progress_bars
    from dcase_asd.cli.summaries import print_dataset
    from dcase_asd.steps.prepare import prepare

    if part and not download:
        raise typer.BadParameter("it goes with --download", param_hint="--part")
    with progress_bars() as progress:
        dataset = prepare(
            year, data, download=download, parts=[one for one in PARTS if part in (None, one)], machines=machines or (),
            test_normal=test_normal, test_faulty=test_faulty, workspace=workspace, progress=progress,
        )  # fmt: skip
    print_dataset(dataset)
