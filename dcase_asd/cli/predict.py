"""The `predict` and `explain` commands."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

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
    call_step,
)
from dcase_asd.support.options import takes

_EVENT_STATUS, _UNHEARD_STATUS = 3, 4  # 1 is an error, and 2 a wrong option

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
    clips: Annotated[
        list[Path],
        typer.Argument(
            metavar="CLIP_OR_FOLDER...", help="Audio files, folders of them, or - for WAV on standard input."
        ),
    ]
    as_json: JsonOption = False
    csv: Annotated[Path | None, typer.Option("--csv", metavar="FILE", help="Write a row for each window.")] = None
    plot: Annotated[Path | None, typer.Option("--plot", metavar="PNG", help="Draw the score over time.")] = None
    windows: Annotated[bool, typer.Option("--windows", help="Print every window, and not only the events.")] = False
    alarms_per_day: Annotated[float, typer.Option(metavar="N", help="The false events to allow in a day.")] = 1.0
    match_level: Annotated[
        bool, typer.Option("--match-level", help="Ignore the level, as after a change of recorder.")
    ] = False
    fail_on_event: Annotated[
        bool,
        typer.Option(
            "--fail-on-event",
            help=f"Exit with status {_EVENT_STATUS} for an event, and else {_UNHEARD_STATUS} for no verdict.",
        ),
    ] = False


@dataclass(frozen=True)
class ExplainOptions(ModelOptions):
    clip: Annotated[Path, typer.Argument(metavar="CLIP", help="An audio file.")]
    output: Annotated[Path | None, typer.Option("--output", metavar="PNG", help="Where the picture goes.")] = None
    at: Annotated[str | None, typer.Option(metavar="TIME", help="A moment of a long recording: 125 or 2:05.")] = None


@takes(PredictOptions)
def predict(options: PredictOptions) -> None:
    """Judge recordings of any length, and tell when they sound wrong.

    \b
    Examples:
      dcase-asd predict today.wav --plot today.png
      dcase-asd predict clips/ --model my-pump_section_00.safetensors
      arecord -f cd | dcase-asd predict -
    """
    from dcase_asd.cli.predictions import LivePrinter, print_alarm_rate, print_json, print_predictions
    from dcase_asd.commands.predict import STANDARD_INPUT, failure_of, predict_each

    live = LivePrinter(options.as_json, options.windows)
    predictions = call_step(predict_each, options, on_window=live.window, on_event=live.event)
    if options.as_json:
        print_json(predictions, one_line=STANDARD_INPUT in options.clips)
    else:
        print_predictions(predictions, every_window=options.windows)
        print_alarm_rate(predictions, options.alarms_per_day)
    has_event = options.fail_on_event and any(one.events for one in predictions)
    if any(one.failed for one in predictions):
        if not has_event:
            raise failure_of(predictions)
        typer.echo(f"Error: {failure_of(predictions)}", err=True)  # one unreadable file must not hide an event
    if has_event:
        raise typer.Exit(_EVENT_STATUS)
    if options.fail_on_event and any(one.anomalous is None for one in predictions):
        raise typer.Exit(_UNHEARD_STATUS)


@takes(ExplainOptions)
def explain(options: ExplainOptions) -> None:
    """Draw what made a clip's score.

    \b
    Example:
      dcase-asd explain dev_data/valve/test/anomaly_id_00_00000003.wav --recipe protopnet
    """
    from dcase_asd.cli.console import say
    from dcase_asd.cli.predictions import print_predictions
    from dcase_asd.commands.explain import explain

    explanation = call_step(explain, options)
    print_predictions([explanation.prediction])
    say(f"{explanation.sentence}\nWrote {explanation.picture}")
