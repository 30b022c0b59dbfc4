"""The commands that take a recipe from training to decisions."""

from dcase_asd.cli.options import (
    DataOption,
    Device,
    DeviceOption,
    EpochsOption,
    MachinesOption,
    PluginsOption,
    RecipeOption,
    SeedOption,
    SettingsOption,
    WorkspaceOption,
    YearOption,
)
from dcase_asd.cli.session import working


def train(
    recipe: RecipeOption = None,
    year: YearOption = None,
    machines: MachinesOption = None,
    seed: SeedOption = None,
    epochs: EpochsOption = None,
    settings: SettingsOption = None,
    device: DeviceOption = Device.auto,
    plugins: PluginsOption = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Fit a recipe's models on the normal clips.

    \b
    Example:
      dcase-asd train --recipe lenet-mixup --year 2021
    """
    from dcase_asd.cli.summaries import print_models
    from dcase_asd.steps.train import train

    with working(plugins) as progress:
        trained = train(
            recipe, year, machines=machines or (), seed=seed or 0, epochs=epochs, settings=settings or (),
            device=device.value, workspace=workspace, progress=progress,
        )  # fmt: skip
    print_models(trained)


def score(
    recipe: RecipeOption = None,
    year: YearOption = None,
    machines: MachinesOption = None,
    seed: SeedOption = None,
    epochs: EpochsOption = None,
    settings: SettingsOption = None,
    device: DeviceOption = Device.auto,
    plugins: PluginsOption = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Write an anomaly score for every test clip.

    \b
    Example:
      dcase-asd score --recipe lenet-mixup --year 2021
    """
    from dcase_asd.cli.summaries import print_files
    from dcase_asd.steps.score import score

    with working(plugins) as progress:
        scored = score(
            recipe, year, machines=machines or (), seed=seed, epochs=epochs, settings=settings or (),
            device=device.value, workspace=workspace, progress=progress,
        )  # fmt: skip
    print_files(scored, decisions=False)


def threshold(
    recipe: RecipeOption = None,
    year: YearOption = None,
    machines: MachinesOption = None,
    seed: SeedOption = None,
    epochs: EpochsOption = None,
    settings: SettingsOption = None,
    device: DeviceOption = Device.auto,
    plugins: PluginsOption = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Decide for every test clip: normal or anomalous.

    \b
    Example:
      dcase-asd threshold --recipe lenet-mixup --year 2021 --set threshold.quantile=0.95
    """
    from dcase_asd.cli.summaries import print_decisions
    from dcase_asd.steps.score import threshold

    with working(plugins) as progress:
        decided, sections = threshold(
            recipe, year, machines=machines or (), seed=seed, epochs=epochs, settings=settings or (),
            device=device.value, workspace=workspace, progress=progress,
        )  # fmt: skip
    print_decisions(decided, sections)


def run(
    recipe: RecipeOption = None,
    year: YearOption = None,
    data: DataOption = None,
    machines: MachinesOption = None,
    seed: SeedOption = None,
    epochs: EpochsOption = None,
    settings: SettingsOption = None,
    device: DeviceOption = Device.auto,
    plugins: PluginsOption = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Go from prepare to evaluate, skipping what is up to date.

    \b
    Example:
      dcase-asd run --recipe spectral-knn --year 2021 --data ~/dcase2021
    """
    from dcase_asd.cli.console import say
    from dcase_asd.cli.leaderboard import print_leaderboard
    from dcase_asd.cli.summaries import print_decisions, print_left_out
    from dcase_asd.steps.run import run

    with working(plugins) as progress:
        outcome = run(
            recipe, year, data, machines=machines or (), seed=seed or 0, epochs=epochs, settings=settings or (),
            device=device.value, workspace=workspace, progress=progress,
        )  # fmt: skip
    print_left_out(outcome.run.dataset)
    print_decisions(outcome.run, outcome.decisions)
    if outcome.leaderboard:
        print_leaderboard(outcome.leaderboard)
    else:
        say(f"Trained {outcome.run.name}. To evaluate it takes labelled test clips, both normal and faulty.")
