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
    call_step,
)
from dcase_asd.support.options import takes
from dcase_asd.support.times import clock_time

if TYPE_CHECKING:
    from dcase_asd.monitoring.verdicts import Prediction, Window

_EVENT_STATUS = 3  # 1 is an error, and 2 a wrong option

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
    csv: Annotated[Path | None, typer.Option("--csv", metavar="FILE", help="Write a row for each window.")] = None
    plot: Annotated[Path | None, typer.Option("--plot", metavar="PNG", help="Draw the score over time.")] = None
    windows: Annotated[bool, typer.Option("--windows", help="Print every window, and not only the events.")] = False
    alarms_per_day: Annotated[float, typer.Option(metavar="N", help="The false events to allow in a day.")] = 1.0
    fail_on_event: Annotated[
        bool, typer.Option("--fail-on-event", help=f"Exit with status {_EVENT_STATUS} if there is an event.")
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
    """
    import json

    from dcase_asd.commands.predict import failure_of, predict_each

    predictions = call_step(predict_each, options)
    if options.as_json:
        typer.echo(json.dumps({"clips": list(map(_as_json, predictions))}, indent=2))
    else:
        _print_predictions(predictions, every_window=options.windows)
        _print_alarm_rate(predictions, options.alarms_per_day)
    has_event = options.fail_on_event and any(one.events for one in predictions)
    if any(one.failed for one in predictions):
        if not has_event:
            raise failure_of(predictions)
        typer.echo(f"Error: {failure_of(predictions)}", err=True)  # one unreadable file must not hide an event
    if has_event:
        raise typer.Exit(_EVENT_STATUS)


@takes(ExplainOptions)
def explain(options: ExplainOptions) -> None:
    """Draw what made a clip's score.

    \b
    Example:
      dcase-asd explain dev_data/valve/test/anomaly_id_00_00000003.wav --recipe protopnet
    """
    from dcase_asd.cli.console import say
    from dcase_asd.commands.explain import explain

    explanation = call_step(explain, options)
    _print_predictions([explanation.prediction])
    say(f"{explanation.sentence}\nWrote {explanation.picture}")


def _as_json(prediction: "Prediction") -> dict[str, object]:
    return prediction._asdict() | {
        "clip": str(prediction.clip),
        "verdict": prediction.verdict,
        "windows": [one._asdict() | {"verdict": one.verdict} for one in prediction.windows],
        "events": [event._asdict() for event in prediction.events],
    }


def _print_predictions(predictions: "list[Prediction]", *, every_window: bool = False) -> None:
    from dcase_asd.cli.console import say

    scored = [one for one in predictions if not one.failed]
    if scored:
        say(f"{'Verdict':10}  {'Score':>12}  {'Threshold':>12}  Clip", "bold")
    for one in scored:
        _print_row(one, str(one.clip))
        if len(one.windows) > 1:
            for window in one.windows if every_window else ():
                _print_row(window, f"  {clock_time(window.start)} to {clock_time(window.end)}")
            for event in one.events:
                say(f"{'  event':10}  {event.score:12.6g}{'':18}{clock_time(event.start)} to {clock_time(event.end)}")


def _print_row(row: "Prediction | Window", title: str) -> None:
    from dcase_asd.cli.console import say

    verdict, colour = row.verdict.partition(":")[0], {True: "red", False: None, None: "yellow"}[row.anomalous]
    line = f"{verdict:10}  {row.score:12.6g}  {row.threshold:12.6g}  {title}"
    say(f"{line} ({remark})" if (remark := row.cause or row.note) else line, colour)


def _print_alarm_rate(predictions: "list[Prediction]", wanted: float) -> None:
    from dcase_asd.cli.console import say

    if rates := [one.alarms_per_day for one in predictions if one.alarms_per_day is not None]:
        expected = f"{max(rates):.2g}" if max(rates) < 10 else f"{max(rates):,.0f}"
        advice = f" For {wanted:g} a day, train on more sound." if max(rates) > wanted else ""
        say(f"By the held-out sound, a healthy machine raises about {expected} event(s) a day.{advice}")
