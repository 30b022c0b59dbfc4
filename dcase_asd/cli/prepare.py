"""The `prepare` command."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from dcase_asd.cli.options import EditionOption, LabelsOption, MachinesOption, Part, WorkspaceOption, call_step
from dcase_asd.support.options import takes


def _folders(what: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="DIR", help=f"{what} May be repeated.")


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    data: Annotated[list[Path] | None, _folders("A folder of audio, .npy embeddings or zips; or one recording.")] = None
    edition: EditionOption = None
    labels: LabelsOption = None
    segment: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS", help="Cut your own recordings to this length. By default, those over 30 s to 10 s."
        ),
    ] = None
    train: Annotated[list[Path] | None, _folders("A folder of your own normal sound to train on.")] = None
    test_normal: Annotated[list[Path] | None, _folders("A folder of your own normal test clips.")] = None
    test_faulty: Annotated[list[Path] | None, _folders("A folder of your own faulty test clips.")] = None
    test: Annotated[list[Path] | None, _folders("A folder of your own test clips without labels.")] = None
    ignore: Annotated[list[Path] | None, _folders("A folder to leave out.")] = None


@dataclass(frozen=True)
class PrepareOptions(DataOptions):
    year: Annotated[
        str,
        typer.Option(
            "--year",
            "--name",
            metavar="YEAR|NAME",
            help="The edition's year, or a name for your own recordings.",
        ),
    ]
    download: Annotated[bool, typer.Option("--download", help="Fetch the edition from Zenodo.")] = False
    part: Annotated[Part | None, typer.Option(help="Download only this part.")] = None
    machines: MachinesOption = None
    workspace: WorkspaceOption = None


@takes(PrepareOptions)
def prepare(options: PrepareOptions) -> None:
    """Check the audio and list what there is. The source is only read.

    \b
    Examples:
      dcase-asd prepare --year 2021 --data ~/dcase2021
      dcase-asd prepare --name my-pump --data recordings
    """
    from dcase_asd.cli.summaries import print_dataset
    from dcase_asd.commands.prepare import prepare

    print_dataset(call_step(prepare, options))
