"""The `predict` and `explain` commands."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dcase_asd.cli.options import (
    Device,
    DeviceOption,
    JsonOption,
    PluginsOption,
    RecipeOption,
    SeedOption,
    WorkspaceOption,
    YearOption,
)
from dcase_asd.cli.session import call_step
from dcase_asd.options import takes

if TYPE_CHECKING:
    from dcase_asd.steps.predict import Prediction

ModelOption = Annotated[
    Path | None, typer.Option("--model", metavar="FILE", help="A saved model, or a folder of them. Needs no workspace.")
]
MachineOption = Annotated[
    str | None, typer.Option("--machine", metavar="TYPE", help="The machine type, unless the clip's folder tells it.")
]
SectionOption = Annotated[
    int | None, typer.Option("--section", "--id", metavar="N", help="The section, unless the clip's name tells it.")
]


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    model: ModelOption = None
    recipe: RecipeOption = None
    year: YearOption = None
    seed: SeedOption = None
    machine: MachineOption = None
    section: SectionOption = None
    device: DeviceOption = Device.auto
    plugins: PluginsOption = None
    workspace: WorkspaceOption = None


@dataclass(frozen=True)
class PredictOptions(ModelOptions):
    clips: Annotated[list[Path], typer.Argument(metavar="CLIP_OR_FOLDER...", help="Audio files, or folders of them.")]
    as_json: JsonOption = False


@dataclass(frozen=True)
class ExplainOptions(ModelOptions):
    clip: Annotated[Path, typer.Argument(metavar="CLIP", help="An audio file.")]
    output: Annotated[Path | None, typer.Option("--output", metavar="PNG", help="Where the picture goes.")] = None


@takes(PredictOptions)
def predict(options: PredictOptions) -> None:
    """Print any recording's score, threshold and verdict.

    \b
    Example:
      dcase-asd predict today.wav --model my-pump_section_00.safetensors
    """
    import json

    from dcase_asd.steps.predict import failure_of, predict_each

    predictions = call_step(predict_each, options)
    if options.as_json:
        rows = [one._asdict() | {"clip": str(one.clip), "verdict": one.verdict} for one in predictions]
        typer.echo(json.dumps({"clips": rows}, indent=2))
    else:
        _print_predictions(predictions)
    if any(one.failed for one in predictions):
        raise failure_of(predictions)


@takes(ExplainOptions)
def explain(options: ExplainOptions) -> None:
    """Draw what made a clip's score.

    \b
    Example:
      dcase-asd explain dev_data/valve/test/anomaly_id_00_00000003.wav --recipe protopnet
    """
    from dcase_asd.cli.console import say
    from dcase_asd.steps.explain import explain

    explanation = call_step(explain, options)
    _print_predictions([explanation.prediction])
    say(f"{explanation.sentence}\nWrote {explanation.picture}")


def _print_predictions(predictions: "list[Prediction]") -> None:
    from dcase_asd.cli.console import say

    scored = [one for one in predictions if not one.failed]
    if scored:
        say(f"{'Verdict':10}  {'Score':>12}  {'Threshold':>12}  Clip", "bold")
    for one in scored:
        verdict, remark = one.verdict.partition(":")[0], one.cause or one.note
        line = f"{verdict:10}  {one.score:12.6g}  {one.threshold:12.6g}  {one.clip}"
        say(f"{line} ({remark})" if remark else line, {True: "red", None: "yellow", False: None}[one.anomalous])
