"""The commands that take a recipe from training to decisions."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from dcase_asd.cli.options import (
    Device,
    DeviceOption,
    EpochsOption,
    LabelsOption,
    MachinesOption,
    PluginsOption,
    RecipeOption,
    SeedOption,
    SettingsOption,
    WorkspaceOption,
    YearOption,
    call_step,
)
from dcase_asd.cli.prepare import DataOptions
from dcase_asd.support.options import takes


@dataclass(frozen=True)
class RecipeOptions:
    recipe: RecipeOption = None
    year: YearOption = None
    machines: MachinesOption = None
    seed: SeedOption = None
    epochs: EpochsOption = None
    labels: LabelsOption = None
    settings: SettingsOption = None
    device: DeviceOption = Device.auto
    plugins: PluginsOption = None
    workspace: WorkspaceOption = None


@dataclass(frozen=True)
class RunOptions(RecipeOptions, DataOptions):
    pass


@takes(RecipeOptions)
def train(options: RecipeOptions) -> None:
    """Fit a recipe's models on the normal clips.

    \b
    Example:
      dcase-asd train --recipe lenet-mixup --year 2021
    """
    from dcase_asd.cli.summaries import print_models
    from dcase_asd.commands.run import train

    print_models(call_step(train, options))


@takes(RecipeOptions)
def score(options: RecipeOptions) -> None:
    """Write an anomaly score for every test clip.

    \b
    Example:
      dcase-asd score --recipe lenet-mixup --year 2021
    """
    from dcase_asd.cli.summaries import print_files
    from dcase_asd.commands.run import score

    print_files(call_step(score, options), decisions=False)


@takes(RecipeOptions)
def threshold(options: RecipeOptions) -> None:
    """Decide for every test clip: normal or anomalous.

    \b
    Example:
      dcase-asd threshold --recipe lenet-mixup --year 2021 --set threshold.quantile=0.95
    """
    from dcase_asd.cli.summaries import print_decisions, print_other_values
    from dcase_asd.commands.run import threshold

    run, decisions = call_step(threshold, options)
    print_decisions(run, decisions)
    print_other_values(run, decisions)


@dataclass(frozen=True, kw_only=True)
class EmbedOptions(RecipeOptions):
    output: Annotated[Path, typer.Option("--output", metavar="DIR", help="Where the tree of .npy files goes.")]


@takes(EmbedOptions)
def embed(options: EmbedOptions) -> None:
    """Write every clip's embedding as a .npy file.

    \b
    Example:
      dcase-asd embed --recipe spectral-knn --output embeddings/
    """
    from dcase_asd.cli.console import say
    from dcase_asd.commands.embed import embed

    say(f"Wrote {len(call_step(embed, options)):,} embeddings below {options.output}")


@takes(RunOptions)
def run(options: RunOptions) -> None:
    """Go from prepare to evaluate, skipping what is up to date.

    \b
    Example:
      dcase-asd run --recipe spectral-knn --year 2021 --data ~/dcase2021
    """
    from dcase_asd.cli.console import say
    from dcase_asd.cli.leaderboard import print_leaderboard
    from dcase_asd.cli.summaries import print_clips_taken, print_decisions, print_training_sound
    from dcase_asd.commands.run import run

    outcome = call_step(run, options)
    print_clips_taken(outcome.run.dataset)
    print_training_sound(outcome.run)
    print_decisions(outcome.run, outcome.decisions)
    if outcome.leaderboard:
        print_leaderboard(outcome.leaderboard)
    else:
        say(f"Trained {outcome.run.name}. To evaluate it takes labelled test clips, both normal and faulty.")
