"""The options that several commands share, and passing options on to a command's function."""

from collections.abc import Callable
from enum import Enum, StrEnum
from inspect import signature
from pathlib import Path
from typing import Annotated, TypeVar

import typer

Result = TypeVar("Result")


class Device(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"
    mps = "mps"


class Part(StrEnum):
    dev = "dev"
    eval = "eval"


def recipe_names() -> list[str]:
    from dcase_asd.detection.recipe.loading import builtin_recipes

    return list(builtin_recipes())


def _years() -> list[str]:
    from dcase_asd.challenge.editions import EDITIONS

    return list(EDITIONS)


def _machine_types() -> list[str]:
    from dcase_asd.challenge.editions import KNOWN_MACHINES

    return KNOWN_MACHINES


WorkspaceOption = Annotated[
    Path | None,
    typer.Option(
        "--workspace",
        metavar="DIR",
        help="Where state is kept. [default: $DCASE_ASD_WORKSPACE, or ./dcase-workspace]",
    ),
]
YearOption = Annotated[
    str | None,
    typer.Option(
        "--year",
        "--name",
        metavar="YEAR|NAME",
        autocompletion=_years,
        help="The edition's year, or your name for your own recordings. Optional if only one is prepared.",
    ),
]
RecipeOption = Annotated[
    str | None,
    typer.Option(
        "--recipe",
        metavar="RECIPE",
        autocompletion=recipe_names,
        help="A built-in name, a YAML file, or a system in the workspace. NAME@SEED picks a seed.",
    ),
]
MachinesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--machine", metavar="TYPE", autocompletion=_machine_types, help="Only this machine type. May be repeated."
    ),
]
SeedOption = Annotated[int | None, typer.Option("--seed", min=0, max=2**32 - 1, metavar="N", help="[default: 0]")]
SeedsOption = Annotated[
    list[int] | None, typer.Option("--seed", min=0, max=2**32 - 1, metavar="N", help="May be repeated. [default: 0]")
]
EpochsOption = Annotated[
    int | None, typer.Option("--epochs", min=1, metavar="N", help="Short for --set training.epochs=N.")
]
SettingsOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a recipe's setting. May be repeated.")
]
LabelsOption = Annotated[
    Path | None,
    typer.Option("--labels", metavar="CSV", help="Your own labels of training clips, as a network's classes."),
]
DeviceOption = Annotated[Device, typer.Option("--device", help="Where networks run; auto takes CUDA if there is one.")]
PluginsOption = Annotated[
    list[Path] | None,
    typer.Option("--plugin", metavar="FILE", help="Run this Python file, for its own components or hooks."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
EditionOption = Annotated[
    Path | None,
    typer.Option("--edition", metavar="FILE", help="The rules of an edition that this release does not know."),
]


def call_step(step: Callable[..., Result], options: object, **converted: object) -> Result:
    """Pass the step those of the options that it has a parameter for. Options that were not given are left out."""
    from dcase_asd.cli.console import progress_bars

    arguments = {
        name: value.value if isinstance(value, Enum) else value
        for name, value in (vars(options) | converted).items()
        if value is not None and name in signature(step).parameters
    }
    with progress_bars() as progress:
        return step(**arguments, progress=progress)
